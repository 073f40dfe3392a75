description: >-
  Outsiders who see the record's checkpoints as they are made. Each has either `git`, or `tsa` and
  `roots`.
type: array
items:
  type: object
  additionalProperties: false
  properties:
    git:
      description: >-
        A git URL, or a path from the study's folder. It is reached with your git settings, so keep
        credentials in a credential helper or an ssh agent.
      title: a git path or URL with no credentials in it (use a credential helper)
      type: string
      pattern: '^(?!-|https?://[^/]*@).+$'
    tsa:
      description: The URL of an RFC 3161 time-stamping authority that needs no credentials.
      title: an http or https URL with no credentials or query in it
      type: string
      pattern: '^https?://[^/@?#\s]+(/[^?#\s]*)?$'
      writeOnly: true
    roots:
      description: >-
        A PEM file of the root certificates that the authority's stamps must lead to. The plan pins
        the certificates, and takes nothing else from the file.
      type: string
      minLength: 1
    independent:
      description: >-
        Declares that you cannot rewrite or backdate it. One that is not independent is still
        checked, but earns no label. Your own hosted repository counts only if someone else mirrors
        it.
      default: false
      type: boolean
