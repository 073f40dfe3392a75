"""Makes tasks from a repository's history, and looks after their prompts.

`mining` is the command. It finds `candidates`, and the `miner` has `splitting` cut each into a gold
and hidden tests, and `trial` qualify it. `prompts` rewrites and reviews the drafted prompts.
"""
