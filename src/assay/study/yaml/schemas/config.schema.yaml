$schema: https://json-schema.org/draft/2020-12/schema
title: config/config.yaml
$defs:
  name: &name !include name
  model: &model
    title: of the form provider/model, such as anthropic/claude-opus-4-8
    type: string
    pattern: '^[\w.-]+/\S+$'
  text: &text {type: string, minLength: 1}
  amount: &amount {type: number, exclusiveMinimum: 0, maximum: 1000000000}
  rate: &rate {type: number, minimum: 0, maximum: 1000000000}
  repeats: &repeats {type: integer, minimum: 1, maximum: 1000}
  rates: &rates
    input: *rate
    output: *rate
    cache_read: *rate
    cache_write: *rate
    cache_write_1h: *rate
  run_limits: &run_limits
    wall_seconds: *amount
    run_usd: *amount
    tool_calls: {type: integer, minimum: 1, maximum: 1000000000}
    memory_mb: {type: integer, minimum: 64}
    disk_mb: {type: integer, minimum: 16, maximum: 100000000}
    processes: {type: integer, minimum: 16, maximum: 4000000}
  names: &names {type: [string, array], items: *text, minItems: 1}
  selection: &selection {type: object, additionalProperties: *names}
  convention: &convention {type: string, enum: [all_graded, pass_fail, planned]}
  side: &side
    type: [string, object]
    required: [cell, phases]
    additionalProperties: false
    properties: {cell: *text, phases: *names}
  contrast: &contrast
    name: *text
    first: *side
    second: *side
    measure: {type: string, enum: [score, score_b, attenuation, cost, time]}
    decomposition: *text
    where: *selection
    convention: *convention
    family: *text
type: object
required: [study]
additionalProperties: false
properties:
  study: *name
  tasks:
    type: [string, object]
    minLength: 1
    required: [path]
    additionalProperties: false
    properties:
      path: *text
      sample: {type: integer, minimum: 1}
      unqualified: {type: string, enum: [stop, drop, keep]}
  seed: *text
  label: {type: string, minLength: 1, maxLength: 100}
  sandbox: {type: [string, array], items: *text, minItems: 1}
  environments: !include environments
  providers: !include providers
  logins: !include logins
  contamination: !include contamination
  accounting: !include accounting
  prices:
    type: object
    propertyNames: *model
    additionalProperties:
      type: object
      required: [input, output]
      additionalProperties: false
      properties:
        <<: *rates
        above:
          type: object
          propertyNames: {title: a number of tokens, pattern: '^[1-9][0-9]*$'}
          additionalProperties:
            type: object
            required: [input, output]
            additionalProperties: false
            properties: *rates
        multipliers:
          type: object
          propertyNames: {title: a service tier or region in lower case, pattern: '^[a-z0-9_.-]{1,64}$'}
          additionalProperties: {type: number, exclusiveMinimum: 0, maximum: 100}
  scripted:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        solves: {type: number, minimum: 0, maximum: 1}
        by_task: {type: number, minimum: 0, maximum: 1}
        commands: {type: array, items: *text}
  cells:
    type: object
    minProperties: 1
    propertyNames: *name
    additionalProperties:
      type: object
      required: [harness]
      additionalProperties: false
      properties: &cell
        harness: *text
        model: *model
        effort: *text
        version: {title: an exact version such as 2.1.358, type: string, pattern: '^\d+\.\d+\.\d+(-[\w.]+)?$'}
        command: &command {type: array, minItems: 1, items: {type: string}}
        temperature: {type: number, minimum: 0, maximum: 2}
        top_p: {type: number, exclusiveMinimum: 0, maximum: 1}
        max_turns: {type: integer, minimum: 1, maximum: 1000000}
        tools: &list {type: array, items: *text, minItems: 1, uniqueItems: true}
        system_prompt: *text
        append_system_prompt: *text
        tool_output_chars: {type: integer, minimum: 100, maximum: 100000000}
        env: &env
          type: object
          propertyNames: {title: the name of a variable, pattern: '^[A-Za-z_][A-Za-z0-9_]*$'}
          additionalProperties: {type: string}
        mcp_servers:
          type: object
          propertyNames: {title: 'a name of letters, digits, - and _', pattern: '^[A-Za-z0-9_-]{1,40}$'}
          additionalProperties:
            type: object
            required: [command]
            additionalProperties: false
            properties: {command: *command, env: *env}
        add_files: {type: object, additionalProperties: *text}
        remove_files: *list
        other_models: *list
        served_as: *list
        backend: *text
        login: *name
        predictions: *text
        repeats: *repeats
        limits: {type: object, additionalProperties: false, properties: *run_limits}
  synthesis:
    type: object
    required: [harness]
    additionalProperties: false
    properties:
      <<: *cell
      repeats: {title: a setting of the synthesis (see variance), type: string, pattern: '(?!)'}
      variance:
        type: object
        additionalProperties: false
        properties:
          cells: {type: integer, minimum: 0, maximum: 1000000}
          calls: {type: integer, minimum: 1, maximum: 100}
  planner:
    type: object
    required: [model]
    additionalProperties: false
    properties: {model: *model, served_as: *list, backend: *text}
  repeats: *repeats
  limits:
    type: object
    additionalProperties: false
    properties:
      <<: *run_limits
      test_seconds: *amount
      stop_loss_usd: *amount
  phases:
    type: object
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        cells: *list
        repeats: *repeats
        limits: {type: object, additionalProperties: false, properties: *run_limits}
        tasks: *list
        where: *selection
        sample: &count {type: integer, minimum: 1}
        reuse: *text
        pool:
          type: object
          required: [from, size]
          additionalProperties: false
          properties: {from: *text, size: *count, cells: *list}
  contrasts:
    type: array
    items:
      type: [array, object]
      minItems: 2
      maxItems: 2
      items: *text
      required: [first, second]
      additionalProperties: false
      properties: {<<: *contrast, margin: *amount}
      if:
        type: object
        not: {required: [measure], properties: {measure: {enum: [cost, time]}}}
      then:
        properties: {margin: &points {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}}
  analysis:
    type: object
    additionalProperties: false
    properties:
      convention: *convention
      margin: *points
      families: {type: object, additionalProperties: {type: string, enum: [holm, bh]}}
      interactions:
        type: array
        uniqueItems: true
        items:
          type: object
          required: [first, second, label, value]
          additionalProperties: false
          properties: {<<: *contrast, label: *text, value: *text}
      models:
        type: array
        uniqueItems: true
        items:
          type: object
          required: [name, cells, indicators, terms]
          additionalProperties: false
          properties:
            name: *text
            cells: {type: array, items: *text, minItems: 1, uniqueItems: true}
            indicators: {type: object, additionalProperties: *selection}
            terms: {type: array, items: *text, minItems: 1, uniqueItems: true}
            convention: *convention
            tests: {type: object, additionalProperties: *text}
      screening:
        type: object
        required: [cells]
        additionalProperties: false
        properties:
          phase: *text
          cells: {type: array, items: *text, minItems: 2, maxItems: 2, uniqueItems: true}
      residuals:
        type: array
        uniqueItems: true
        items:
          type: object
          required: [first, second, usd]
          additionalProperties: false
          properties:
            first: *text
            second: *text
            usd: *amount
            shares: {type: array, minItems: 1, items: {type: number, minimum: 0, maximum: 1}}
  witnesses: !include anchors
