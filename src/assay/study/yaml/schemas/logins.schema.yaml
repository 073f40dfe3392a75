type: object
propertyNames: !include name
additionalProperties:
  type: object
  additionalProperties: false
  properties:
    token_env:
      title: &name the name of an environment variable (never write the token itself here)
      writeOnly: true
      type: [string, array]
      minItems: 1
      pattern: &variable '^[A-Za-z_][A-Za-z0-9_]*$'
      items: {title: *name, type: string, writeOnly: true, pattern: *variable}
    auth_file:
      title: &path the path of a .json file (never write what it holds here)
      writeOnly: true
      type: [string, array]
      minItems: 1
      pattern: &json '^[^{\x00]+\.json$'
      items: {title: *path, type: string, writeOnly: true, pattern: *json}
