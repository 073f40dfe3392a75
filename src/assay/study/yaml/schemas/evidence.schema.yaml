type: object
additionalProperties: false
properties:
  kind: {type: string}
  environment: {type: string}
  labels: {type: object, additionalProperties: {type: string}}
  published: {type: string}
  canaries: !include canaries
  decompositions:
    type: object
    propertyNames:
      title: a name of at most 40 letters, digits, dashes and underscores, such as D1
      pattern: '^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$(?!\n)'
    additionalProperties:
      type: object
      required: [packets]
      additionalProperties: false
      properties:
        packets:
          type: array
          minItems: 1
          maxItems: 1000
          items: &prompt {title: a prompt, type: string, pattern: '^(?![\s\S]*\x00)\s*\S'}
        synthesis: *prompt
