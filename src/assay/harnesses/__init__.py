"""Harnesses: how to install each agent program, start it, and read what it reports.

`base.Harness` is the interface. A program that needs several files has a folder: its harness, a
`report` module that reads its output and logs, and a `driver` script that runs in the sandbox.
"""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name

from assay.errors import AssayError
from assay.harnesses.base import Harness

ENTRY_POINTS = "assay.harnesses"

# By name, so that a worker imports only those that it uses.
HARNESSES = {
    "claude-code": "assay.harnesses.claude.cli:ClaudeCode",
    "claude-agent-sdk": "assay.harnesses.claude.sdk:ClaudeAgentSdk",
    "codex": "assay.harnesses.codex.cli:Codex",
    "codex-sdk": "assay.harnesses.codex.sdk:CodexSdk",
    "deepagents": "assay.harnesses.deepagents.harness:DeepAgents",
    "mini-swe-agent": "assay.harnesses.mini_swe_agent.harness:MiniSweAgent",
    "gemini-cli": "assay.harnesses.gemini_cli.harness:GeminiCli",
    "opencode": "assay.harnesses.opencode.harness:OpenCode",
    "grok": "assay.harnesses.grok.harness:Grok",
    "command": "assay.harnesses.command:Command",
    "predictions": "assay.harnesses.predictions:Predictions",
    "shell-loop": "assay.harnesses.shell_loop.harness:ShellLoop",
}


def harness_names() -> list[str]:
    """List Assay's own harnesses, and then those that installed packages offer."""
    return [*HARNESSES, *sorted(entry_points(group=ENTRY_POINTS).names - HARNESSES.keys())]


@cache
def load_harness(name: str) -> Harness:
    """Import and create the harness that a cell names.

    A package cannot replace one of Assay's own, since its results would carry the wrong name.
    """
    if name in HARNESSES:
        own: Harness = resolve_name(HARNESSES[name])()
        return own
    offers = {point.value: point for point in entry_points(group=ENTRY_POINTS, name=name)}
    if len(offers) != 1:
        who = f"both {' and '.join(sorted(offers))} offer" if offers else "no package here offers"
        raise AssayError(f"The harness {name} cannot be loaded: {who} it.")
    (point,) = offers.values()
    try:
        harness = point.load()()
    except Exception as error:
        raise AssayError(f"The harness {name} ({point.value}) fails to load: {error!r}") from None
    if not isinstance(harness, Harness):
        raise AssayError(f"The harness {name} ({point.value}) is not a subclass of Harness.")
    return harness
