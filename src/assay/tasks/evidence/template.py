"""The study that `assay init --template fixed-plan` writes."""

from pathlib import Path

from assay.study.config.template import write_study
from assay.tasks.evidence.synthetic import write_suite

_CONFIG = """\
# A fixed-plan study on SYNTHETIC tasks, with scripted models. config/README.md has every setting.
study: demo
label: synthetic tasks
tasks: tasks
sandbox: [bubblewrap, docker, none]
environments:
  python: {host: true, dockerfile: envs/python.Dockerfile}

# For a real worker: {harness: claude-code, model: anthropic/claude-opus-4-8}
cells:
  scripted-strong: {harness: shell-loop, model: scripted/strong}
  scripted-weak: {harness: shell-loop, model: scripted/weak}
synthesis:
  harness: shell-loop
  model: scripted/synthesizer
  variance: {cells: 3, calls: 2}
# planner: {model: anthropic/claude-opus-4-8}  # for `assay decompose`

# Real models also need run_usd and stop_loss_usd.
limits: {wall_seconds: 600, tool_calls: 200}
analysis: {margin: 0.1}

scripted:
  strong: {solves: 0.85}  # the share of pairs that it finds
  weak: {solves: 0.35}
  synthesizer: {solves: 0.95}  # the share of records that it keeps
"""


def write_fixed_plan(folder: Path) -> None:
    write_study(folder, _CONFIG, ("envs/python.Dockerfile", "config/README.md"))
    write_suite(folder / "tasks")
