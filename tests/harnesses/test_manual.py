"""The manual says what the harnesses do, and its example works as a user's own package."""

import re
import sys
import tomllib

import pytest
from support.study import CHECKOUT

from assay.errors import AssayError
from assay.harnesses import HARNESSES, harness_names, load_harness
from assay.harnesses.base import Harness

MANUAL = (CHECKOUT / "docs/reference/harnesses.md").read_text()
EXAMPLE = (CHECKOUT / "docs/how-to/extend.md").read_text()
AGENT = """#!/usr/bin/env python3
import json, os, pathlib, sys, urllib.request

model, turns = (word.partition("=")[2] for word in sys.argv[1:])
body = {"model": model, "messages": [{"role": "user", "content": sys.stdin.read()}]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(url, json.dumps(body).encode()).read()
pathlib.Path("answer.txt").write_text("42\\n")
pathlib.Path(".my-agent").write_text("notes")
print("Out of turns." if turns == "1" else "Done.")
"""


def block(language):
    return re.search(rf"```{language}\n(.*?)```", EXAMPLE, re.DOTALL)[1]


def install(site, name, source, points):
    """As an installer leaves a package."""
    info = site / f"{name}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    entries = "".join(f"{harness} = {target}\n" for harness, target in points.items())
    (info / "entry_points.txt").write_text(f"[assay.harnesses]\n{entries}")
    (site / f"{name}.py").write_text(source)


def test_table_agrees_with_the_classes():
    table = re.search(r"^\| Harness .*?\n\n", MANUAL, re.DOTALL | re.MULTILINE)[0]
    head, _, *rows = (
        [text.strip(" `") for text in line.split("|")[1:-1]] for line in table.strip().splitlines()
    )
    assert [row[0] for row in rows] == list(HARNESSES)
    for name, version, apis, *marks in rows:
        harness = load_harness(name)
        assert (version or None, apis) == (harness.version, ", ".join(harness.apis)), name
        listed = {setting for setting, mark in zip(head[3:], marks, strict=True) if mark == "yes"}
        assert listed == harness.settings - {
            "model",
            "version",
            "command",
            "login",
            "predictions",
        }, name
        assert re.search(rf"^## (\S+ and )?{name}( and \S+)?$", MANUAL, re.MULTILINE), name


def test_example_runs_a_study_from_a_users_own_package(folder, bubblewrap, tmp_path):
    points = tomllib.loads(block("toml"))["project"]["entry-points"]["assay.harnesses"]
    install(tmp_path / "site", "my_harness", block("python"), points)
    folder.env["PYTHONPATH"] = str(tmp_path / "site")
    folder.write("repo/bin/my-agent", AGENT).chmod(0o755)
    cell = {"harness": "my-agent", "model": "scripted/right"}
    cell["env"] = {"PATH": "/workspace/bin:/usr/bin:/bin"}
    folder.make(sandbox=[bubblewrap], cells={"a": cell | {"top_p": 0.5}})
    assert "the my-agent harness cannot honour this" in folder.assay("plan", fails=True)

    folder.configure(cells={"a": cell, "b": cell | {"max_turns": 1}})
    folder.assay("run", "results/tables/runs.csv", "results/diffs")
    ended = {run["cell"]: (run["outcome"], run["verdict"]) for run in folder.table("runs")}
    assert ended == {"a": ("completed", "pass"), "b": ("ceiling_tool_calls", "pass")}
    patches = [text for name, text in folder.files("results/diffs").items() if ".patch" in name]
    assert [(b"answer.txt" in text, b".my-agent" in text) for text in patches] == [
        (True, False)
    ] * 2


def test_package_that_fails_to_load_is_one_error_and_buys_nothing(folder, tmp_path):
    install(tmp_path / "site", "broken", "import absent", {"mine": "broken:Mine"})
    folder.env["PYTHONPATH"] = str(tmp_path / "site")
    folder.make(cells={"a": {"harness": "mine", "model": "scripted/right"}})
    said = " ".join(folder.assay("run", fails=True).split())
    assert "mine (broken:Mine) fails to load: ModuleNotFoundError" in said
    assert not folder.files("record")


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("first", "second"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("class Mine: pass", "is not a subclass of Harness"),
        ("from assay.harnesses.base import Harness as Mine", "fails to load: .*launch"),
        ("", "fails to load: AttributeError"),
    ],
)
def test_class_that_is_no_harness_is_named(site, source, cause):
    install(site, "first", source, {"mine": "first:Mine"})
    with pytest.raises(AssayError, match=rf"mine \(first:Mine\) {cause}"):
        load_harness("mine")


def test_name_is_never_taken_from_another(site):
    for name in ("first", "second"):
        install(site, name, "class Mine: pass", {"mine": f"{name}:Mine", "codex": f"{name}:Mine"})
    assert harness_names() == [*HARNESSES, "mine"]
    assert isinstance(load_harness.__wrapped__("codex"), Harness)
    with pytest.raises(AssayError, match="both first:Mine and second:Mine offer"):
        load_harness("mine")
