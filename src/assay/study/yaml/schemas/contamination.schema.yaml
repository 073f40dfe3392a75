type: object
additionalProperties: false
properties:
  cutoffs:
    description: By provider/name, a date or a month; or the path of a file that holds the same.
    type: [string, object]
    additionalProperties:
      type: [string, object]
      required: [date]
      additionalProperties: false
      properties:
        date: {type: string}
        source: {type: string}
  eligibility:
    type: object
    additionalProperties: false
    properties:
      buffer_days: {type: integer, minimum: 0, maximum: 3650}
      where:
        type: object
        additionalProperties: {type: [string, array], items: {type: string}, minItems: 1}
  canaries: !include canaries
  on_emission: {type: string, enum: [stop, continue]}
