description: Defences against scoring a model on tasks that it was trained on.
type: object
additionalProperties: false
properties:
  cutoffs:
    description: >-
      Each model's training cutoff, by its exact `provider/name`; or the path of a YAML or JSON file
      that holds the same. A cutoff is a date, or a mapping that also gives its source.
    type: [string, object]
    additionalProperties:
      type: [string, object]
      required: [date]
      additionalProperties: false
      properties:
        date: {description: "A day, or a month, which counts as its last day.", type: string}
        source: {description: Where the date comes from., type: string}
  eligibility:
    description: >-
      Requires tasks to be published after the newest cutoff of the study's models. `{}` covers every
      task.
    type: object
    additionalProperties: false
    properties:
      buffer_days:
        description: Days to add to that cutoff.
        default: 30
        type: integer
        minimum: 0
        maximum: 3650
      where:
        description: Applies the rule only to the tasks with these labels.
        type: object
        additionalProperties: {type: [string, array], items: {type: string}, minItems: 1}
  canaries: !include canaries
  on_emission:
    description: >-
      What the study does if a model finishes a canary. With `continue`, its results are labelled
      `canary emitted`.
    default: stop
    type: string
    enum: [stop, continue]
