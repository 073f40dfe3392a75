description: >-
  Subscriptions that cells use in place of API keys, by name. Each has either `token_env` or
  `auth_file`, whose credentials are used in order. *Operational*.
type: object
propertyNames: !include name
additionalProperties:
  type: object
  additionalProperties: false
  properties:
    token_env:
      description: >-
        Variables that hold a token from `claude setup-token`, for `claude-code` and
        `claude-agent-sdk`.
      title: &name the name of an environment variable (never write the token itself here)
      writeOnly: true
      type: [string, array]
      minItems: 1
      pattern: &variable '^[A-Za-z_][A-Za-z0-9_]*$'
      items: {title: *name, type: string, writeOnly: true, pattern: *variable}
    auth_file:
      description: Files that `codex login` wrote, for `codex` and `codex-sdk`.
      title: &path the path of a .json file (never write what it holds here)
      writeOnly: true
      type: [string, array]
      minItems: 1
      pattern: &json '^[^{\x00]+\.json$'
      items: {title: *path, type: string, writeOnly: true, pattern: *json}
