type: object
propertyNames: !include name
additionalProperties:
  type: object
  additionalProperties: false
  properties:
    api: {type: string, enum: [anthropic, openai, gemini]}
    base_url:
      title: an http or https address with no password or query in it
      writeOnly: true
      type: string
      pattern: '^https?://[^@/?#\s]+(/[^?#\s]*)?$'
    key_env:
      title: the name of an environment variable (never write the key itself here)
      writeOnly: true
      type: [string, array]
      pattern: &variable '^[A-Za-z_][A-Za-z0-9_]*$'
      items: &one_variable
        title: the name of an environment variable (never write the key itself here)
        type: string
        writeOnly: true
        pattern: *variable
    retry_seconds: {type: number, minimum: 0, maximum: 240}
    key_command: {type: array, minItems: 1, items: {type: string}}
    key_header: &header
      title: the name of an HTTP header
      writeOnly: true
      type: string
      pattern: '^[A-Za-z0-9_-]+$'
    headers:
      type: object
      propertyNames: *header
      additionalProperties:
        title: one line of plain text
        writeOnly: true
        type: string
        pattern: '^[ -~]*\Z'
    header_env:
      type: object
      propertyNames: *header
      additionalProperties: *one_variable
    deployments: {type: object, additionalProperties: {type: string, minLength: 1}}
    platform: {type: string, enum: [azure, bedrock, vertex]}
    api_version: {type: string, minLength: 1}
    region: {title: the name of a region, type: string, pattern: '^[a-z]+(-[a-z0-9]+)*\Z'}
    project:
      title: the id of a Google Cloud project
      type: string
      pattern: '^[a-z0-9][a-z0-9.:-]*\Z'
    free: {type: boolean}
    max_concurrent_calls: {type: integer, minimum: 1}
