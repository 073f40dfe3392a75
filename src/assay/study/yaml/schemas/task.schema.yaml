$schema: https://json-schema.org/draft/2020-12/schema
title: task.yaml
$defs:
  common: &common
    kind: {type: string}
    environment: {type: string}
    test:
      title: a shell command that writes JUnit XML to {report}
      type: string
      pattern: '^(?![\s\S]*\x00)[\s\S]*\{report\}'
    labels: {type: object, additionalProperties: {type: string}}
    published: {type: string}
    canaries: !include canaries
    fail_to_pass: {type: array, minItems: 1, items: {type: string}}
    pass_to_pass: {type: array, items: {type: string}}
  sdist: &sdist
    type: object
    required: [version, sha256]
    additionalProperties: false
    properties:
      version: {type: string}
      sha256: {title: a SHA-256 digest, type: string, pattern: '^[0-9a-f]{64}$(?!\n)'}
  paths: &paths
    type: array
    minItems: 1
    items:
      title: a path from the top folder of the release
      type: string
      pattern: '^(?![/:]|(.*/)?\.\.(/|$))(?![\s\S]*[\x00-\x1f]).+$'
  repository:
    type: object
    required: [repo, test]
    additionalProperties: false
    properties:
      <<: *common
      repo: &repo
        title: a path or git URL with no credentials in it (use a credential helper)
        type: string
        pattern: '^(?!-|[Hh][Tt]{2}[Pp][Ss]?://[^/]*@|[\w+]+://[^/@]*:[^/]*@)(?![\s\S]*[\x00-\x1f]).+$'
      base:
        title: a commit id (branches and tags move; `git rev-parse NAME` gives the id)
        type: string
        pattern: '^[0-9a-fA-F]{7,40}$(?!\n)'
  release:
    type: object
    required: [package, base, fixed, gold, tests, test]
    additionalProperties: false
    properties:
      <<: *common
      package: {title: a package name, type: string, pattern: '^[A-Za-z0-9][\w.-]*$'}
      base: *sdist
      fixed: *sdist
      gold: *paths
      tests: *paths
  evidence: !include evidence
  foreign: &foreign
    environment: {type: string}
    labels: {type: object, additionalProperties: {type: string}}
    published: {type: string}
    repo: *repo
    workdir: {type: string}
    offline: {type: boolean}
    time_limit_seconds: {type: number, exclusiveMinimum: 0}
    languages: {type: array, minItems: 1, uniqueItems: true, items: {type: string, enum: [cpp, c, python]}}
  suite:  # config/suite.yaml
    type: object
    additionalProperties: false
    properties:
      <<: *foreign
      exclude: {type: array, items: {type: string}}
      tasks:
        type: object
        additionalProperties: {type: object, additionalProperties: false, properties: *foreign}
oneOf:
  - $ref: '#/$defs/repository'
  - $ref: '#/$defs/release'
  - $ref: '#/$defs/evidence'
