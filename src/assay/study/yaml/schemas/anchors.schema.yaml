type: array
items:
  type: object
  additionalProperties: false
  properties:
    git:
      title: a git path or URL with no credentials in it (use a credential helper)
      type: string
      pattern: '^(?!-|https?://[^/]*@).+$'
    tsa:
      title: an http or https URL with no credentials or query in it
      type: string
      pattern: '^https?://[^/@?#\s]+(/[^?#\s]*)?$'
      writeOnly: true
    roots: {type: string, minLength: 1}
    independent: {type: boolean}
