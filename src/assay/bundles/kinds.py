"""The kinds of content that a bundle withholds until its author includes them.

Every command imports this module, so it imports nothing of Assay's.
"""

from collections.abc import Collection

KINDS = {
    "prompts": "each task's prompt",
    "gold": "gold patches and gold keys",
    "tests": "hidden tests and data, their names and logs, and why a task did not qualify",
    "commands": "each task's test command",
    "definitions": "each task.yaml, with its decompositions, test names and repository",
    "source": "the code at each base, without its history, or the corpus",
    "settings": "system prompts, commands, variables, MCP servers, setups and Dockerfiles",
    "setup": "the files that cells add, and files of predictions",
    "patches": "what the agents changed",
    "answers": "evidence answers and their marks",
    "transcripts": "transcripts, logs and notes, which quote prompts, source and solutions",
    "canaries": "permission for the other kinds to show a canary",
    "other": "blobs of any kind that is not named above",
}

_PUBLIC_BLOBS = frozenset({"plan", "reason", "pool", "finding", "calls", "import", "figures"})
_SECRET_BLOBS = frozenset({"operations", "plan_salt"})
"""No option publishes these. They hold addresses, headers, key commands and the salts' key."""
_BLOBS = {
    blob: kind
    for kind, blobs in {
        "prompts": "plan_prompts",
        "gold": "plan_releases",
        "source": "plan_sources",
        "tests": "tests test_log test_report plan_refusals",
        "commands": "plan_commands",
        "settings": "plan_settings plan_environments",
        "setup": "setup plan_setup",
        "patches": "patch",
        "answers": "answer marks",
        "transcripts": "transcript dialogue report stdout stderr note corpus_requests tunnel torn",
    }.items()
    for blob in blobs.split()
}
_FILES = {
    "prompt.md": "prompts",
    "gold.patch": "gold",
    "gold.json": "gold",
    "tests.patch": "tests",
    "hidden": "tests",
    "task.yaml": "definitions",
}
_WHOLE_TASK = frozenset({"prompts", "gold", "tests", "source"})


def is_public(blob_kind: str) -> bool:
    return blob_kind in _PUBLIC_BLOBS


def kind_of_blob(blob_kind: str) -> str:
    return _BLOBS.get(blob_kind, "other")


def shows_blob(blob_kind: str, included: Collection[str]) -> bool:
    """Tell whether a bundle that includes these kinds holds blobs of this kind."""
    opened = blob_kind not in _SECRET_BLOBS and kind_of_blob(blob_kind) in included
    # A reader who regrades against their own copy of the source must be able to recognise it.
    opened |= blob_kind == "plan_sources" and "gold" in included
    return opened or is_public(blob_kind)


def kinds_of_file(name: str, *, foreign: bool) -> frozenset[str]:
    """Return the kinds that must all be included to publish one of a task's files.

    A task in another tool's format mixes the kinds in its files, so it needs all of them.
    """
    known = name in _FILES and (name == "prompt.md" or not foreign)
    return frozenset({_FILES[name]}) if known else _WHOLE_TASK
