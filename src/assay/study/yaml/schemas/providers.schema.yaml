description: >-
  Where models are served, by name. `anthropic`, `openai`, `google`, `xai`, `deepseek` and
  `openrouter` need no entry. An entry changes one of those, or adds a provider. Its settings are
  stored in the record, so none may hold a secret. All but `api` and `free` are *operational*.
type: object
propertyNames: !include name
additionalProperties:
  type: object
  additionalProperties: false
  properties:
    api:
      description: The API that it speaks. `openai` covers both Responses and Chat Completions.
      type: string
      enum: [anthropic, openai, gemini]
    base_url:
      description: Its address, as the vendor's own client takes it.
      title: an http or https address with no password or query in it
      writeOnly: true
      type: string
      pattern: '^https?://[^@/?#\s]+(/[^?#\s]*)?$'
    key_env:
      description: >-
        Variables that hold keys, in the order of their use. The built-in providers read
        `ANTHROPIC_API_KEY`, `OPENAI_API_KEY`, `GEMINI_API_KEY`, `XAI_API_KEY`, `DEEPSEEK_API_KEY`
        and `OPENROUTER_API_KEY`.
      title: the name of an environment variable (never write the key itself here)
      writeOnly: true
      type: [string, array]
      pattern: &variable '^[A-Za-z_][A-Za-z0-9_]*$'
      items: &one_variable
        title: the name of an environment variable (never write the key itself here)
        type: string
        writeOnly: true
        pattern: *variable
    retry_seconds:
      description: How long to retry a failing call, up to 240.
      default: 60
      type: number
      minimum: 0
      maximum: 240
    key_command:
      description: >-
        A program and arguments that print a token. It replaces the provider's usual variable, and
        comes after any `key_env` that you list.
      type: array
      minItems: 1
      items: {type: string}
    key_header: &header
      description: >-
        The header that carries the key, if not the API's own. `Authorization` gets `Bearer`.
      title: the name of an HTTP header
      writeOnly: true
      type: string
      pattern: '^[A-Za-z0-9_-]+$'
    headers:
      description: Headers to send with each call. One that looks like a credential is an error.
      type: object
      propertyNames: *header
      additionalProperties:
        title: one line of plain text
        writeOnly: true
        type: string
        pattern: '^[ -~]*\Z'
    header_env:
      description: >-
        Headers whose values are in variables, as in `{X-Proxy-Auth: PROXY_TOKEN}`.
      type: object
      propertyNames: *header
      additionalProperties: *one_variable
    deployments:
      description: >-
        The name to ask for in place of each model's, as in `{gpt-5.5: prod-east}`.
      type: object
      additionalProperties: {type: string, minLength: 1}
    platform:
      description: The cloud platform that serves it.
      type: string
      enum: [azure, bedrock, vertex]
    api_version:
      description: On Azure OpenAI, a dated API version. By default, calls use the v1 API.
      type: string
      minLength: 1
    region:
      description: The region on Bedrock, or on Vertex AI, where it is `global` by default.
      title: the name of a region
      type: string
      pattern: '^[a-z]+(-[a-z0-9]+)*\Z'
    project:
      description: The Google Cloud project, on Vertex AI.
      title: the id of a Google Cloud project
      type: string
      pattern: '^[a-z0-9][a-z0-9.:-]*\Z'
    free:
      description: >-
        Makes its models cost nothing, but for those under `prices`. It is read at the freeze.
      default: false
      type: boolean
    max_concurrent_calls:
      description: The most calls in flight at once, across all of the study's workers.
      type: integer
      minimum: 1
