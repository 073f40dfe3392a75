description: Other price tables under which to cost the runs, and bills against which to check them.
$defs:
  name: &name !include name
  text: &text {type: string, minLength: 1}
  names: &names {type: [string, array], items: *text, minItems: 1}
  variable: &variable
    title: a name from key_env, or key_command (never write the key itself here)
    type: string
    writeOnly: true
    pattern: '^[A-Za-z_][A-Za-z0-9_]*$'
  usd: &usd {type: number, minimum: 0, maximum: 1000000000}
  signed_usd: &signed_usd {type: number, minimum: -1000000000, maximum: 1000000000}
  rates: &rates
    input: {<<: *usd, description: Replaces the plan's `input` rate.}
    output: {<<: *usd, description: Replaces the plan's `output` rate.}
    cache_read: {<<: *usd, description: Replaces the plan's `cache_read` rate.}
    cache_write: {<<: *usd, description: Replaces the plan's `cache_write` rate.}
    cache_write_1h: {<<: *usd, description: Replaces the plan's `cache_write_1h` rate.}
  prices: &prices
    type: object
    minProperties: 1
    additionalProperties:
      type: object
      minProperties: 1
      additionalProperties: false
      properties:
        <<: *rates
        above:
          description: >-
            Changes the long-context rates, as in `{200000: {cache_write: 20}}`. It must list every
            tier that is to stay, so `{}` removes them all.
          type: object
          propertyNames: {title: a number of tokens, pattern: '^[1-9][0-9]*$'}
          additionalProperties: {type: object, additionalProperties: false, properties: *rates}
type: object
additionalProperties: false
properties:
  price_tables:
    description: >-
      Price tables, by name. Each maps a `provider/name` or an imported cell to rates in dollars per
      million tokens, or is the path of a file that does. What it leaves out stays as the plan has it.
    type: object
    propertyNames: *name
    additionalProperties:
      <<: *prices
      type: [string, object]
  billing:
    description: Accounts with providers, by name. Each has either `balances` or `invoices`.
    type: object
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        provider:
          <<: *text
          description: The provider whose calls the account pays for. By default, the account's name.
        credentials:
          <<: *variable
          description: "Counts only the calls made with these: names from `key_env`, or `key_command`."
          type: [string, array]
          items: *variable
          minItems: 1
        models:
          <<: *names
          description: Counts only the calls to these models, as `provider/name`.
        timezone:
          <<: *text
          description: >-
            A zone such as `Europe/Berlin`. It is needed unless every time has an offset, as in
            `2026-08-01T09:00+02:00`.
        balances:
          description: Readings of the account's balance, oldest first.
          type: array
          minItems: 1
          items:
            type: object
            required: [at, usd]
            additionalProperties: false
            properties:
              at: {<<: *text, description: The day or time of the reading.}
              usd: {<<: *signed_usd, description: The balance.}
              topped_up_usd:
                <<: *usd
                description: What was paid in since the reading before.
                default: 0
        invoices:
          description: Invoices, oldest first. Each covers the whole of its first and last day.
          type: array
          minItems: 1
          items:
            type: object
            required: [from, to, usd]
            additionalProperties: false
            properties:
              from: {<<: *text, description: The first day.}
              to: {<<: *text, description: The last day.}
              usd: {<<: *usd, description: The amount billed.}
