$schema: https://json-schema.org/draft/2020-12/schema
title: task.yaml
description: Each task's folder has this file. Its settings depend on the task's `kind`.
$defs:
  any_kind: &any_kind
    kind:
      description: "The kind of task: `repository`, `release`, `evidence`, or one that a package adds."
      default: repository
      type: string
    environment:
      description: One of the config's `environments`. It may be left out if there is only one.
      type: string
    labels: &labels
      description: "Labels for panels, `where` and interactions, as in `{family: app}`."
      type: object
      additionalProperties: {type: string}
    published: &published
      description: The day on which the task was published, for `contamination.eligibility`.
      type: string
    canaries: !include canaries
  common: &common
    <<: *any_kind
    test:
      description: >-
        A shell command that runs the tests, and writes JUnit XML to `{report}`. `{hidden}` stands
        for the task's `hidden/` folder.
      title: a shell command that writes JUnit XML to {report}
      type: string
      pattern: '^(?![\s\S]*\x00)[\s\S]*\{report\}'
    fail_to_pass:
      description: >-
        The tests that a patch must fix, as `classname::name` or in pytest's spelling. By default,
        those that fail on the base and pass with the gold.
      type: array
      minItems: 1
      items: {type: string}
    pass_to_pass:
      description: >-
        The tests that a patch must not break. By default, those that pass both on the base and with
        the gold.
      type: array
      items: {type: string}
  sdist: &sdist
    type: object
    required: [version, sha256]
    additionalProperties: false
    properties:
      version: {description: The release's version., type: string}
      sha256:
        description: The SHA-256 of its source archive.
        title: a SHA-256 digest
        type: string
        pattern: '^[0-9a-f]{64}$(?!\n)'
  paths: &paths
    type: array
    minItems: 1
    items:
      title: a path from the top folder of the release
      type: string
      pattern: '^(?![/:]|(.*/)?\.\.(/|$))(?![\s\S]*[\x00-\x1f]).+$'
  repo: &repo
    title: a path or git URL with no credentials in it (use a credential helper)
    type: string
    pattern: '^(?!-|[Hh][Tt]{2}[Pp][Ss]?://[^/]*@|[\w+]+://[^/@]*:[^/]*@)(?![\s\S]*[\x00-\x1f]).+$'
  repository:
    description: The code is in a repository, and the folder holds `gold.patch` and `tests.patch`.
    type: object
    required: [repo, test]
    additionalProperties: false
    properties:
      <<: *common
      repo:
        <<: *repo
        description: A path from the task's folder, or a git URL.
      base:
        description: >-
          The id of the commit on which agents start. Without it, `repo` is a plain folder, which
          becomes one commit without its ignored files.
        title: a commit id (branches and tags move; `git rev-parse NAME` gives the id)
        type: string
        pattern: '^[0-9a-fA-F]{7,40}$(?!\n)'
  release:
    description: The code and both patches come from two source releases of a Python package.
    type: object
    required: [package, base, fixed, gold, tests, test]
    additionalProperties: false
    properties:
      <<: *common
      package:
        description: The package's name in the index.
        title: a package name
        type: string
        pattern: '^[A-Za-z0-9][\w.-]*$'
      base: {<<: *sdist, description: The release on which agents start.}
      fixed: {<<: *sdist, description: The release that has the fix.}
      gold: {<<: *paths, description: The paths whose changes between the two are the gold.}
      tests: {<<: *paths, description: The paths whose changes are the hidden tests.}
  prompt: &prompt {title: a prompt, type: string, pattern: '^(?![\s\S]*\x00)\s*\S'}
  evidence:
    description: Agents gather evidence from a corpus, and are scored against a gold key.
    type: object
    additionalProperties: false
    properties:
      <<: *any_kind
      decompositions:
        description: The ways in which the question is split into packets, by name.
        type: object
        propertyNames:
          title: a name of at most 40 letters, digits, dashes and underscores, such as D1
          pattern: '^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$(?!\n)'
        additionalProperties:
          type: object
          required: [packets]
          additionalProperties: false
          properties:
            packets:
              description: One prompt for each packet. Each cell runs each in a fresh sandbox.
              type: array
              minItems: 1
              maxItems: 1000
              items: *prompt
            synthesis: {<<: *prompt, description: Instructions for the synthesis of these packets.}
  foreign: &foreign
    environment:
      description: One of the config's `environments`, in place of the task's own image.
      type: string
    labels: *labels
    published: *published
    repo:
      <<: *repo
      description: >-
        For SWE-bench, a path or git URL from which to take the code. `{repo}` stands for the
        record's `owner/name`.
    workdir: {description: "For Harbor, the workspace's path in a task that names none.", type: string}
    offline:
      description: For Harbor, runs a task that asks for the network without it.
      default: false
      type: boolean
    time_limit_seconds:
      description: For Kattis, the CPU time for each case. It overrides the problem's own.
      type: number
      exclusiveMinimum: 0
    languages:
      description: For Kattis, the languages in which a solution may be written.
      default: [cpp, c, python]
      type: array
      minItems: 1
      uniqueItems: true
      items: {type: string, enum: [cpp, c, python]}
  suite:
    title: config/suite.yaml
    description: >-
      This optional file holds what SWE-bench, Harbor or Kattis data does not say. A setting applies
      to every task, or to one under `tasks`. Paths start at the study's folder.
    type: object
    additionalProperties: false
    properties:
      <<: *foreign
      exclude:
        description: The ids of tasks to leave out, before any sample is drawn.
        type: array
        items: {type: string}
      tasks:
        description: Settings for single tasks, by id.
        type: object
        additionalProperties: {type: object, additionalProperties: false, properties: *foreign}
oneOf:
  - $ref: '#/$defs/repository'
  - $ref: '#/$defs/release'
  - $ref: '#/$defs/evidence'
