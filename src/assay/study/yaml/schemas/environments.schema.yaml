description: >-
  Where agents and tests run, by name. Each task names one. An environment is an `image`, a
  `dockerfile` or the `host`, with an optional `setup` and `services`.
$defs:
  text: &text {type: string, minLength: 1}
  seconds: &seconds {type: number, exclusiveMinimum: 0}
  variables: &variables
    type: object
    propertyNames: &variable {type: string, pattern: "^[A-Za-z_][A-Za-z0-9_]*$"}
    additionalProperties: {type: string}
type: object
propertyNames: !include name
additionalProperties:
  type: object
  minProperties: 1
  additionalProperties: false
  properties:
    image:
      <<: *text
      description: An image's name, or for Apptainer a `.sif` file. The plan pins its digest.
    dockerfile:
      <<: *text
      description: >-
        A Dockerfile to build at the freeze in place of `image`, with its folder as the context. The
        plan pins the result.
    host:
      description: >-
        Under bubblewrap or `none`, uses this machine's system folders and Assay's Python, which has
        pytest. The plan pins the releases of the system and of Python, but not the packages. It may
        be set beside `image` or `dockerfile`, and each sandbox takes the one that it can use.
      default: false
      type: boolean
    runtime:
      description: A Docker runtime, such as gVisor's `runsc`. By default, the engine's own.
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]*$"
    platform:
      description: The CPU for which Docker fetches, builds and runs the image. By default, the engine's own.
      enum: [linux/amd64, linux/arm64]
    workdir:
      <<: *text
      description: >-
        Where the image keeps the project, such as `/testbed`. Agents and tests start there, and find
        the same files in `/workspace`.
      default: /workspace
    env:
      <<: *variables
      description: >-
        Variables for the setup, agents and tests. They are stored in the record. In `PATH`, `$PATH`
        stands for the image's or the host's.
    setup:
      <<: *text
      description: >-
        A script that installs the project's dependencies into the workspace, such as `npm ci`. It
        runs under `sh -e`, and may use the network.
    lockfiles:
      description: >-
        Globs, from the top of the repository, for the files on which two bases must agree to share
        a setup. `**/` matches any folder. By default, the manifests and lock files of Node, Python,
        Go, Rust, Ruby, PHP, Java and .NET.
      type: array
      items: *text
    secrets:
      description: The names of variables to pass from your shell to the setup.
      type: array
      items: *variable
    setup_seconds:
      <<: *seconds
      description: The setup's time limit. `limits` gives its memory, disk and processes.
      default: 1800
    services:
      description: >-
        Servers, such as a database, that each attempt and each grading gets to itself, by name.
        They need Docker, and start in the order written. Give each a `port`, a `health` or both.
      type: object
      propertyNames: {type: string, pattern: "^[a-z][a-z0-9_.-]{0,62}$"}
      additionalProperties:
        type: object
        additionalProperties: false
        properties:
          image:
            <<: *text
            description: The service's image. It runs as its own user, and sees none of the workspace.
          command:
            <<: *text
            description: >-
              With `image`, it replaces the image's command. Alone, it is a script that runs in the
              environment.
          env:
            <<: *variables
            description: Variables for the service, its health check and its migration.
          port:
            description: The service is ready once this port takes connections.
            type: integer
            minimum: 1
            maximum: 65535
          health:
            <<: *text
            description: The service is ready once this script succeeds in its container.
          migrate:
            <<: *text
            description: A script that runs in the environment once the service is ready.
          start_seconds:
            <<: *seconds
            description: The time to get ready and to migrate.
            default: 120
