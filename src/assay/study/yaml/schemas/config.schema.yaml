$schema: https://json-schema.org/draft/2020-12/schema
title: config/config.yaml
description: >-
  This file describes a study. Paths in it start at the study's folder, the one above `config/`.
  A study that runs agents needs `study`, `tasks` and `cells`; one made by `assay import` needs only
  `study`. Every setting is frozen with the plan, except those marked *operational*: a change to
  one of those is logged, and needs no amendment.
$defs:
  name: &name !include name
  model: &model
    title: of the form provider/model, such as anthropic/claude-opus-4-8
    type: string
    pattern: '^[\w.-]+/\S+$'
  text: &text {type: string, minLength: 1}
  list: &list {type: array, items: *text, minItems: 1, uniqueItems: true}
  count: &count {type: integer, minimum: 1}
  share: &share {type: number, minimum: 0, maximum: 1}
  points: &points {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
  amount: &amount {type: number, exclusiveMinimum: 0, maximum: 1000000000}
  rate: &rate {type: number, minimum: 0, maximum: 1000000000}
  repeats: &repeats {type: integer, minimum: 1, maximum: 1000}
  command: &command {type: array, minItems: 1, items: {type: string}}
  env: &env
    type: object
    propertyNames: {title: the name of a variable, pattern: '^[A-Za-z_][A-Za-z0-9_]*$'}
    additionalProperties: {type: string}
  rates: &rates
    input: {<<: *rate, description: The rate for input tokens that no cache served or stored.}
    output: {<<: *rate, description: "The rate for output tokens, reasoning included."}
    cache_read: {<<: *rate, description: The rate for tokens that are read from the cache.}
    cache_write: {<<: *rate, description: The rate for tokens that are written to the cache.}
    cache_write_1h: {<<: *rate, description: The rate for tokens that are cached for an hour.}
  run_limits: &run_limits
    wall_seconds:
      <<: *amount
      description: The agent's time for one attempt. Waits for a failing provider do not count.
      default: 1200
    run_usd:
      <<: *amount
      description: The cap on one attempt's cost. It is required once a model costs money.
    tool_calls:
      description: >-
        The agent is stopped after this many tool calls, with the outcome `ceiling_tool_calls`.
        Requests to an evidence task's corpus count too. With a login, calls are counted from the
        harness's logs, so the agent is stopped only after that turn's calls have run.
      type: integer
      minimum: 1
      maximum: 1000000000
    memory_mb: {description: The memory of each sandbox., default: 8192, type: integer, minimum: 64}
    disk_mb:
      description: What each sandbox may keep on disk.
      default: 32768
      type: integer
      minimum: 16
      maximum: 100000000
    processes:
      description: The processes of each sandbox. Threads count as processes.
      default: 2048
      type: integer
      minimum: 16
      maximum: 4000000
  own_limits: &own_limits {type: object, additionalProperties: false, properties: *run_limits}
  names: &names {type: [string, array], items: *text, minItems: 1}
  selection: &selection {type: object, additionalProperties: *names}
  convention: &convention {type: string, enum: [all_graded, pass_fail, planned]}
  own_convention: &own_convention
    <<: *convention
    description: Overrides `analysis.convention` for this test.
  side: &side
    type: [string, object]
    required: [cell, phases]
    additionalProperties: false
    properties:
      cell: {<<: *text, description: The cell's name.}
      phases: {<<: *names, description: The phases whose runs are pooled as repeats.}
  contrast: &contrast
    name: {<<: *text, description: A name to show beside the result.}
    first:
      <<: *side
      description: A cell's name, or a mapping that also chooses its phases.
    second:
      <<: *side
      description: The cell with which `first` is compared.
    measure:
      description: What is compared. Only evidence studies have `score_b` and `attenuation`.
      default: score
      type: string
      enum: [score, score_b, attenuation, cost, time]
    decomposition:
      <<: *text
      description: In an evidence study, the decomposition to compare. By default, each in turn.
    where:
      <<: *selection
      description: "Uses only the tasks with these labels, as in `{workload: [contest]}`."
    convention: *own_convention
    family:
      <<: *text
      description: >-
        Tests in one family are adjusted together. By default there is a family for each measure
        and decomposition, and one named `interactions`.
type: object
required: [study]
additionalProperties: false
properties:
  study:
    description: The study's name, which names `record/NAME/`. A new name starts a new study.
    allOf: [*name]
  tasks:
    description: The path of the study's tasks, or a mapping that also says which of them to run.
    type: [string, object]
    minLength: 1
    required: [path]
    additionalProperties: false
    properties:
      path:
        <<: *text
        description: A folder of task folders, or SWE-bench, Harbor or Kattis data. *Operational*.
      sample:
        <<: *count
        description: Takes a seeded sample of this many tasks. A larger sample holds every smaller one.
      unqualified:
        description: >-
          What happens to a task whose gold fails or whose base passes. `stop` stops the freeze.
          `drop` leaves the task out. `keep` judges it by the tests that it names, as public
          leaderboards do; if it names none, no run passes, and if its setup fails, the freeze
          stops. Results are labelled with the count.
        default: stop
        type: string
        enum: [stop, drop, keep]
  cells:
    description: >-
      What is compared, by name. A cell is a harness, a model and their settings. A setting that
      the harness cannot honour is an error.
    type: object
    minProperties: 1
    propertyNames: *name
    additionalProperties:
      type: object
      required: [harness]
      additionalProperties: false
      properties: &cell
        harness:
          <<: *text
          description: The agent program, such as `claude-code`. Your own package can add one.
        model:
          <<: *model
          description: The model, as `provider/name`. The harness `command` may go without one.
        effort:
          <<: *text
          description: One of the harness's own reasoning levels, such as `high`.
        version:
          description: The exact version of the harness's program, in place of Assay's default.
          title: an exact version such as 2.1.358
          type: string
          pattern: '^\d+\.\d+\.\d+(-[\w.]+)?$'
        command:
          <<: *command
          description: The program that the harness `command` runs, and its arguments.
        temperature: {description: The sampling temperature., type: number, minimum: 0, maximum: 2}
        top_p:
          description: The share of probability from which tokens are sampled.
          type: number
          exclusiveMinimum: 0
          maximum: 1
        max_turns:
          description: The agent is stopped after this many turns, with the outcome `ceiling_tool_calls`.
          type: integer
          minimum: 1
          maximum: 1000000
        tools:
          <<: *list
          description: The only tools that the model is offered, by the harness's own names.
        system_prompt: {<<: *text, description: Text that replaces the harness's own prompt.}
        append_system_prompt: {<<: *text, description: Text that follows the harness's own prompt.}
        tool_output_chars:
          description: The most of one shell command's output that the model is shown.
          type: integer
          minimum: 100
          maximum: 100000000
        env:
          <<: *env
          description: >-
            Variables for the agent. They are stored in the record, so a value that looks like a
            real key is refused.
        mcp_servers:
          description: MCP servers, by name. Each runs inside the sandbox.
          type: object
          propertyNames: {title: 'a name of letters, digits, - and _', pattern: '^[A-Za-z0-9_-]{1,40}$'}
          additionalProperties:
            type: object
            required: [command]
            additionalProperties: false
            properties:
              command: {<<: *command, description: The server's program and its arguments.}
              env: {<<: *env, description: Variables for the server.}
        add_files:
          description: >-
            Files and folders to give the agent, as in `{CLAUDE.md: setup/CLAUDE.md}`. Each key is a
            path in the workspace, or under `~/` in the agent's home; its value is a path in the
            study. They are stored in the record, and stay out of the patch. A file that starts
            with `#!` is executable.
          type: object
          additionalProperties: *text
        remove_files:
          <<: *list
          description: >-
            Folders, or git's glob patterns such as `**/CLAUDE.md`, to take out of the workspace and
            its git history before files are added. They stay out of the patch.
        other_models:
          <<: *list
          description: >-
            Other models of the same provider that the agent may call. A call to any other is refused.
        served_as: &served_as
          <<: *list
          description: >-
            Names that answers may carry, beside the model's own and its dated snapshots. They are
            priced as the cell's model.
        backend: &backend
          <<: *text
          description: >-
            The back end that OpenRouter must use, such as `deepinfra`. An answer from any other is
            drift. A variant such as `deepinfra/turbo` is asked for, but cannot be checked.
        login:
          description: A subscription from `logins`, to use in place of an API key.
          allOf: [*name]
        predictions:
          <<: *text
          description: The file of patches, made elsewhere, that the harness `predictions` submits.
        repeats: {<<: *repeats, description: Overrides the study's `repeats`.}
        limits: {<<: *own_limits, description: "Overrides the study's `limits`, key by key."}
  repeats: {<<: *repeats, description: How many times each cell runs each task., default: 1}
  limits:
    description: What one attempt, and the whole study, may use.
    type: object
    additionalProperties: false
    properties:
      <<: *run_limits
      test_seconds:
        <<: *amount
        description: The time for one run of a task's tests.
        default: 600
      stop_loss_usd:
        <<: *amount
        description: >-
          The most that the study may spend. It is required once a model costs money. *Operational*.
  sandbox:
    <<: *names
    description: >-
      The sandboxes to try. The plan pins the first that can run the study on this machine.
      `apptainer` is for clusters. `none` runs only `shell-loop` on scripted models.
    default: [docker, bubblewrap]
  environments: !include environments
  providers: !include providers
  logins: !include logins
  prices:
    description: >-
      Prices in dollars per million tokens, by `provider/name`. A model with no entry takes its list
      price from the genai-prices snapshot on the day of the freeze, and a model with neither stops
      the study. A call that uses a kind of token with no rate has an unknown cost, until you amend
      the price.
    type: object
    propertyNames: *model
    additionalProperties:
      type: object
      required: [input, output]
      additionalProperties: false
      properties:
        <<: *rates
        above:
          description: >-
            Rates for the whole of a call whose input passes a number of tokens, as in
            `{272000: {input: 10, output: 45}}`.
          type: object
          propertyNames: {title: a number of tokens, pattern: '^[1-9][0-9]*$'}
          additionalProperties:
            type: object
            required: [input, output]
            additionalProperties: false
            properties: *rates
        multipliers:
          description: >-
            What each service tier or region costs as a multiple of the rates, as in
            `{priority: 2, us: 1.1}`.
          type: object
          propertyNames: {title: a service tier or region in lower case, pattern: '^[a-z0-9_.-]{1,64}$'}
          additionalProperties: {type: number, exclusiveMinimum: 0, maximum: 100}
  scripted:
    description: >-
      Scripts that stand in for models, by name. The model `scripted/NAME` is free, is handed each
      task's gold, and is labelled `scripted` in every result. Its tokens are made up, and are priced
      as the real model of that name if there is one. A rehearsal uses the script `NAME` for the
      model `provider/NAME`.
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        solves:
          <<: *share
          description: The share of runs in which it applies the gold.
          default: 0.5
        by_task:
          <<: *share
          description: The share of runs whose luck is the task's own, so that cells tend to agree.
          default: 0
        commands:
          description: Shell commands to run instead, one in each turn.
          type: array
          items: *text
  phases:
    description: >-
      Stages that run in the order written, by name, such as a screening and then the main
      comparison. One must be named `main`. By default, `main` runs every cell on every task.
    type: object
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        cells:
          <<: *list
          description: >-
            The cells that run, by default all. `main` must list them if a phase follows it, and
            every cell must be in some phase.
        repeats: {<<: *repeats, description: Overrides each cell's `repeats`.}
        limits: {<<: *own_limits, description: "Overrides each cell's `limits`, key by key."}
        tasks: {<<: *list, description: Runs only the tasks with these ids.}
        where: {<<: *selection, description: Runs only the tasks with these labels.}
        reuse: {<<: *text, description: Runs only the tasks of this earlier phase.}
        sample:
          <<: *count
          description: Takes a seeded sample of at most this many of the tasks that are left.
        pool:
          description: >-
            Chooses tasks by two cells' verdicts in an earlier phase: first those on which they
            disagree, then by turns those that both pass and both fail. It excludes `reuse` and
            `sample`.
          type: object
          required: [from, size]
          additionalProperties: false
          properties:
            from: {<<: *text, description: The earlier phase.}
            size: {<<: *count, description: The most tasks to choose.}
            cells: {<<: *list, description: "The two cells, if that phase has more."}
  contrasts:
    description: >-
      The comparisons to test. Each is a pair `[first, second]` of cells, or a mapping. By default,
      every pair of cells is compared.
    type: array
    items:
      type: [array, object]
      minItems: 2
      maxItems: 2
      items: *text
      required: [first, second]
      additionalProperties: false
      properties:
        <<: *contrast
        margin:
          <<: *amount
          description: >-
            Overrides `analysis.margin`. A margin on cost or time is in dollars or seconds for each
            run, and is never inherited.
      if:
        type: object
        not: {required: [measure], properties: {measure: {enum: [cost, time]}}}
      then:
        properties: {margin: *points}
  analysis:
    description: How runs are counted, and which further tests are planned.
    type: object
    additionalProperties: false
    properties:
      convention:
        <<: *convention
        description: >-
          Under `all_graded`, a timeout or a patch that does not apply fails, and `infra` is dropped.
          `pass_fail` drops all three. `planned` fails all three, and any absent run.
        default: all_graded
      margin:
        <<: *points
        description: >-
          The largest difference in score that does not matter: 0.05 is five points. Without one, no
          result is `equivalent`.
      families:
        description: >-
          How each family of tests is adjusted, by its name: `holm`, the default, or `bh` for
          Benjamini-Hochberg.
        type: object
        additionalProperties: {type: string, enum: [holm, bh]}
      interactions:
        description: Tests of whether a contrast differs between some tasks and the rest.
        type: array
        uniqueItems: true
        items:
          type: object
          required: [first, second, label, value]
          additionalProperties: false
          properties:
            <<: *contrast
            label: {<<: *text, description: The label that sets those tasks apart.}
            value: {<<: *text, description: The value that the label has on those tasks.}
      models:
        description: Logistic GEE models of whether a run passes.
        type: array
        uniqueItems: true
        items:
          type: object
          required: [name, cells, indicators, terms]
          additionalProperties: false
          properties:
            name: {<<: *text, description: The model's name in the tables.}
            cells: {<<: *list, description: The cells whose runs are fitted.}
            indicators:
              description: >-
                Variables that are 1 for the runs of some cells or labels, by name, as in
                `{native: {cell: native}, contest: {workload: contest}}`.
              type: object
              additionalProperties: *selection
            terms:
              <<: *list
              description: "Indicators, or products of them such as `native:contest`."
            convention: *own_convention
            tests:
              description: The family of each term that is a planned test.
              type: object
              additionalProperties: *text
      screening:
        description: Says whose verdicts chose an imported pool. A study's own `pool` needs none.
        type: object
        required: [cells]
        additionalProperties: false
        properties:
          phase: {<<: *text, description: The phase that screened the tasks., default: screening}
          cells: {<<: *list, description: Its two cells., minItems: 2, maxItems: 2}
      residuals:
        description: Billed dollars that no run explains, to try on a comparison of costs.
        type: array
        uniqueItems: true
        items:
          type: object
          required: [first, second, usd]
          additionalProperties: false
          properties:
            first: {<<: *text, description: The cell that may have spent them.}
            second: {<<: *text, description: The cell with which it is compared.}
            usd: {<<: *amount, description: The dollars that no run explains.}
            shares:
              description: The shares of them to try on `first`.
              default: [0, 0.5, 1]
              type: array
              minItems: 1
              items: *share
  contamination: !include contamination
  accounting: !include accounting
  witnesses: !include anchors
  synthesis:
    description: >-
      In an evidence study, the agent that combines each cell's evidence into Output B. It has its
      own row in the tables of cost, and is not compared.
    type: object
    required: [harness]
    additionalProperties: false
    properties:
      <<: *cell
      repeats:
        description: This is refused. Use `variance`.
        title: a setting of the synthesis (see variance)
        type: string
        pattern: '(?!)'
      variance:
        description: Repeats some syntheses, to measure how much they vary.
        type: object
        additionalProperties: false
        properties:
          cells:
            description: How many outputs of each decomposition are synthesized again. 0 turns this off.
            default: 3
            type: integer
            minimum: 0
            maximum: 1000000
          calls:
            description: How many more times each of those is synthesized.
            default: 2
            type: integer
            minimum: 1
            maximum: 100
  planner:
    description: In an evidence study, the model with which `assay decompose` drafts decompositions.
    type: object
    required: [model]
    additionalProperties: false
    properties:
      model: {<<: *model, description: "The model, as `provider/name`."}
      served_as: *served_as
      backend: *backend
  seed:
    <<: *text
    description: Seeds the running order and every random draw. By default it is the study's name.
  label:
    description: Words that every result must carry, such as `reconstructed`.
    type: string
    minLength: 1
    maxLength: 100
