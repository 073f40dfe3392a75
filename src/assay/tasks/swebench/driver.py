"""Asks the official swebench package for a record's script, or for its reading of a log.

It runs in a process of its own, with only the standard library and the folders in its arguments.
"""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

_UNUSED = {
    "datasets": ("Dataset", "load_dataset", "load_from_disk"),
    "dotenv": ("load_dotenv",),
    "requests": (),
    "tqdm": ("tqdm",),
}
"""The package imports these to fetch data and show progress. Its scripts and parsers need none."""


def prepare(package: str, *others: str) -> None:
    """Make the package's harness importable without its heavy dependencies."""
    sys.path[:0] = others
    for name, members in _UNUSED.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(dict.fromkeys(members, lambda: None))
    # Their __init__ files import the rest of the package, and with it Docker and Modal.
    for name in ("swebench", "swebench.harness"):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(Path(package, *name.split(".")))]


def official(name: str) -> Any:
    """Import a module of the package's harness."""
    return import_module(f"swebench.harness.{name}")


def spec_of(record: dict[str, Any]) -> Any:
    """Return the object that the package's grading takes as a record's test spec."""
    if record["eval_script"]:
        return official("utils").make_test_spec(record)
    fail_only = record["repo"] in official("constants").FAIL_ONLY_REPOS
    return SimpleNamespace(**record | {"eval_type": "fail_only" if fail_only else "pass_and_fail"})


def script(record: dict[str, Any]) -> dict[str, Any]:
    """Return a record's evaluation script, or say what the package lacks to run it."""
    if record["eval_script"]:
        if record["log_parser"] not in official("log_parsers").PARSER_REGISTRY:
            return {"lacks": f"the log parser {record['log_parser']}"}
        return {"script": spec_of(record).eval_script}
    repo, version = record["repo"], record["version"]
    specs = official("constants").MAP_REPO_VERSION_TO_SPECS.get(repo, {}).get(version)
    if specs is None:
        return {"lacks": f"a script for {repo} {version}"}
    lines = official("test_spec.create_scripts").make_eval_script_list(
        record, specs, "testbed", "/testbed", record["base_commit"], record["test_patch"]
    )
    holder = SimpleNamespace(eval_script_list=lines)
    return {"script": official("test_spec.test_spec").TestSpec.eval_script.fget(holder)}


def judge(record: dict[str, Any], log: str) -> dict[str, Any]:
    """Return each test's status in a log, and the required tests that count against the patch."""
    grading, spec = official("grading"), spec_of(record)
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(log)
        file.flush()
        try:
            statuses, found = grading.get_logs_eval(spec, file.name)
        except (ValueError, LookupError, AttributeError, TypeError, SyntaxError):
            found = False  # the patch's code wrote the log
    if not found:
        return {}
    kind = official("constants").EvalType(spec.eval_type)
    report = grading.get_eval_tests_report(statuses, record, eval_type=kind)
    fixed, broken = report["FAIL_TO_PASS"]["success"], report["PASS_TO_PASS"]["failure"]
    unmet = {*record["FAIL_TO_PASS"]}.difference(fixed).union(broken)
    return {"statuses": statuses, "unmet": sorted(unmet)}


if __name__ == "__main__":
    prepare(*sys.argv[1:])
    asked = json.load(sys.stdin)
    answers, sys.stdout = sys.stdout, sys.stderr  # some parsers print
    json.dump(judge(**asked) if "log" in asked else script(**asked), answers)
