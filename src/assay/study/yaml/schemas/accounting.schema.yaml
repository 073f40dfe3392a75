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
    input: *usd
    output: *usd
    cache_read: *usd
    cache_write: *usd
    cache_write_1h: *usd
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
          type: object
          propertyNames: {title: a number of tokens, pattern: '^[1-9][0-9]*$'}
          additionalProperties: {type: object, additionalProperties: false, properties: *rates}
type: object
additionalProperties: false
properties:
  price_tables:
    type: object
    propertyNames: *name
    additionalProperties:
      <<: *prices
      type: [string, object]
  billing:
    type: object
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        provider: *text
        credentials:
          <<: *variable
          type: [string, array]
          items: *variable
          minItems: 1
        models: *names
        timezone: *text
        balances:
          type: array
          minItems: 1
          items:
            type: object
            required: [at, usd]
            additionalProperties: false
            properties: {at: *text, usd: *signed_usd, topped_up_usd: *usd}
        invoices:
          type: array
          minItems: 1
          items:
            type: object
            required: [from, to, usd]
            additionalProperties: false
            properties: {from: *text, to: *text, usd: *usd}
