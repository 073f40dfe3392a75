type: object
propertyNames: !include name
additionalProperties:
  type: object
  minProperties: 1
  additionalProperties: false
  properties:
    image: &text {type: string, minLength: 1}
    dockerfile: *text
    host: {type: boolean}
    runtime: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]*$"}
    platform: {enum: [linux/amd64, linux/arm64]}
    workdir: *text
    env: &variables
      type: object
      propertyNames: &variable {type: string, pattern: "^[A-Za-z_][A-Za-z0-9_]*$"}
      additionalProperties: {type: string}
    setup: *text
    lockfiles: {type: array, items: *text}
    secrets: {type: array, items: *variable}
    setup_seconds: &seconds {type: number, exclusiveMinimum: 0}
    services:
      type: object
      propertyNames: {type: string, pattern: "^[a-z][a-z0-9_.-]{0,62}$"}
      additionalProperties:
        type: object
        additionalProperties: false
        properties:
          image: *text
          command: *text
          env: *variables
          port: {type: integer, minimum: 1, maximum: 65535}
          health: *text
          migrate: *text
          start_seconds: *seconds
