"""The contract with Snakemake: each of its internals that Assay uses, tried on the real thing."""

import json
import re
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import snakemake
from support.study import CHECKOUT

from assay.workflow import internals

PROBE = """
import json, pathlib
from assay.workflow import internals

view = internals.Snakemake(workflow)
facts = {name: value for name, value in vars(view).items() if name[0] != "_"}
facts |= {"targets": sorted(view.possible_targets), "makes_report": view.makes_report}
print(json.dumps(facts), flush=True)
if "--verbose" in view.possible_targets:
    raise SystemExit(0)
if pathlib.Path("stale").exists():
    internals.force_rebuild(pathlib.Path("stale"), pathlib.Path("out"))

def start():
    print("start", view.uses_cluster)
    internals.filter_console(lambda line: not internals.is_routine(line))

def inputs(wildcards):
    view.add_hooks(internals.Hooks(start, lambda: print("success"), lambda: print("error")))
    view.rerun_by_mtime_alone(["out"])
    return [name for name in ("stale", "old") if pathlib.Path(name).exists()]

rule:
    name: "a/folder"
    input: "out"

rule make:
    input: inputs
    output: touch("out")
    shell: "echo made; test ! -e fail"
"""
PLAIN = {
    "is_controller": True,
    "is_on_node": False,
    "is_dry_run": False,
    "is_verbose": False,
    "is_embedded": False,
    "is_module": False,
    "moves_outputs": False,
    "config": {},
    "cores": 1,
    "may_use_cluster": False,
    "uses_conda": False,
    "memory_limit_mb": None,
    "makes_report": False,
}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "probe.smk").write_text(PROBE)

    def run(*flags, snakefile=None):
        """Return the view's facts, the other lines of stdout, and what Snakemake printed."""
        (tmp_path / "Snakefile").write_text(snakefile or PROBE)
        command = [sys.executable, "-m", "snakemake", "--scheduler=greedy", "-c1", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        (facts,) = re.findall(r"(?m)^\{.*", done.stdout)
        return json.loads(facts), done.stdout.splitlines()[1:], done.stderr

    return run


def test_hooks_a_folder_as_a_target_a_quiet_console_and_what_reruns(run, tmp_path):
    (tmp_path / "old").touch()
    facts, lines, console = run("a/folder")
    assert "a/folder" in facts.pop("targets") and facts == PLAIN
    assert sorted(lines) == ["made", "start False", "success"]
    (log,) = (path.read_text() for path in tmp_path.glob(".snakemake/log/*"))
    for routine in ("rule make", "Finished jobid", "steps (", "Select jobs", "Touching"):
        assert routine in log and routine not in console

    (tmp_path / "old").unlink()  # By default, a changed set of inputs is a reason to rerun.
    assert "Nothing to be done" in run()[2]

    (tmp_path / "stale").touch()
    (tmp_path / "fail").touch()
    assert sorted(run()[1]) == ["error", "made", "start False"]


def test_flags_are_seen_while_the_snakefile_is_read(run):
    flags = "--verbose -n -c3 -j5 --sdm conda --resources mem_mb=7 --config key=1"
    facts = run(*flags.split())[0]
    assert {name: facts[name] for name in PLAIN if facts[name] != PLAIN[name]} == {
        "is_verbose": True,
        "is_dry_run": True,
        "cores": 3,
        "may_use_cluster": True,
        "uses_conda": True,
        "memory_limit_mb": 7,
        "config": {"key": 1},
    }


def test_a_clusters_job_knows_that_it_is_not_the_controller(run):
    facts = run("--verbose", "--mode", "remote")[0]
    assert (facts["is_controller"], facts["is_on_node"]) == (False, True)


@pytest.mark.parametrize(
    ("snakefile", "expected"),
    [
        ('include: "probe.smk"', (True, False, False)),
        (
            'module m:\n  snakefile: "probe.smk"\n  prefix: "x"\nuse rule * from m',
            (True, True, True),
        ),
    ],
)
def test_an_include_is_told_from_a_module(run, snakefile, expected):
    facts = run("--verbose", snakefile=snakefile + "\n")[0]
    assert (facts["is_embedded"], facts["is_module"], facts["moves_outputs"]) == expected


def test_snakemake_still_has_each_line_and_event_that_the_console_hides():
    source = "".join(path.read_text() for path in Path(snakemake.__file__).parent.rglob("*.py"))
    assert [line for line in internals.ROUTINE_LINES if f'"{line}' not in source] == []
    assert [it for it in internals.ROUTINE_EVENTS if f"LogEvent.{it.upper()}" not in source] == []


def test_no_other_file_reaches_into_snakemake():
    files = [
        *CHECKOUT.glob("src/**/*.py"),
        *CHECKOUT.glob("scripts/*.py"),
        *CHECKOUT.glob("rules/*"),
    ]
    reaching = re.compile(r"(?m)^\s*(from|import) snakemake\b|(?<![.\w])_?workflow\.[a-z_]")
    found = [path for path in (*files, CHECKOUT / "Snakefile") if reaching.search(path.read_text())]
    assert [path.name for path in found] == ["internals.py"]


def test_only_the_tested_minor_release_is_allowed():
    major, minor, *_ = version("snakemake").split(".")
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert f"snakemake>={major}.{minor},<{major}.{int(minor) + 1}" in project["dependencies"]
