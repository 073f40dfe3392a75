"""A cell's own files and variables."""

import pytest
from support.study import FIX, git, shell_cell

from assay.errors import AssayError
from assay.lifecycle.validation import load_study
from assay.record.entries import blob_of
from assay.sandboxes.job_files import read_job_files
from assay.workspaces.cell_files import apply_cell_files
from assay.workspaces.snapshot import Snapshot


def test_a_cells_files_reach_its_agent_alone_and_stay_out_of_its_patch(folder, bubblewrap):
    look = (
        "git stash -qu; git clean -qfd; git status --short; "
        "cat CLAUDE.md AGENTS.md sub/AGENTS.md ~/.codex/AGENTS.md; .claude/skills/s/run; "
        f"echo $MODE; echo more >> CLAUDE.md; {FIX}"
    )
    added = {
        "CLAUDE.md": "my/rules.md",
        ".claude/skills": "my/skills",
        "~/.codex/AGENTS.md": "my/rules.md",
    }
    cells = {
        "with": shell_cell(
            look, add_files=added, remove_files=["**/AGENTS.md"], env={"MODE": "on"}
        ),
        "without": shell_cell("cat CLAUDE.md sub/AGENTS.md"),
    }
    folder.make(0, sandbox=[bubblewrap], cells=cells)
    folder.write("my/rules.md", "mine\n")
    folder.write("my/skills/s/run", "#!/bin/sh\necho skill\n")
    for name, text in (
        ("answer.txt", "0\n"),
        ("AGENTS.md", "theirs\n"),
        ("sub/AGENTS.md", "sub\n"),
    ):
        folder.write(f"repo/{name}", text)
    (folder.root / "repo/CLAUDE.md").symlink_to("AGENTS.md")
    git(folder.root / "repo", "add", ".")
    git(folder.root / "repo", "commit", "-qm", "Instructions")
    folder.add_task("t0", base=git(folder.root / "repo", "rev-parse", "HEAD"))
    folder.assay("run", "results/diffs")

    record = folder.record()
    said = {
        key.cell: record.blobs.get(blob_of(each.files, "stdout"))
        for key, each in record.state.final.items()
    }
    assert said == {"with": b"mine\nmine\nskill\non\n", "without": b"theirs\nsub\n"}
    patch = (folder.root / "results/diffs/main/t0/with/1.patch").read_text()
    assert [line for line in patch.splitlines() if line.startswith("diff")] == [
        "diff --git a/answer.txt b/answer.txt"
    ]
    folder.write("my/rules.md", "edited\n")
    assert "cell with adds as CLAUDE.md has changed" in folder.assay("run", fails=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"add_files": {"../x": "repo/answer.txt"}}, "not a path within the workspace"),
        ({"add_files": {".git/config": "repo/answer.txt"}}, "outside .git"),
        ({"add_files": {"x": "nowhere"}}, "there is no file or folder"),
        ({"add_files": {"x": "."}}, "holds the study itself"),
        ({"add_files": {"x": "repo/answer.txt", "x/y": "repo/answer.txt"}}, "both a file and"),
        ({"remove_files": ["/etc/passwd"]}, "not a path within the workspace"),
        ({"env": {"ASSAY_TASK": "other"}}, "Assay must set ASSAY_TASK itself"),
        ({"max_turns": 3}, "cannot honour"),
        ({"other_models": ["m"]}, "needs a model"),
    ],
)
def test_a_set_up_that_cannot_be_honoured_is_refused(folder, settings, message):
    folder.make(cells={"a": shell_cell("true", **settings)})
    with pytest.raises(AssayError, match=rf"config.yaml:\d+: cells.a.*{message}"):
        load_study(folder.root)


def test_a_repositorys_link_cannot_lead_a_file_out_of_the_workspace(tmp_path):
    workspace, outside = tmp_path / "workspace", tmp_path / "outside"
    for each in (workspace / "shared", outside):
        each.mkdir(parents=True)
    git(workspace, "init", "-q")
    snapshot = Snapshot(tmp_path)
    (workspace / "in").symlink_to("shared")
    (workspace / "out").symlink_to(outside)
    assert apply_cell_files(snapshot, workspace, tmp_path, {"in/x": b"1"}, ()) == {b"shared/x"}
    with pytest.raises(AssayError, match="in the way"):
        apply_cell_files(snapshot, workspace, tmp_path, {"out/x": b"1"}, ())
    assert list(outside.iterdir()) == []


def test_an_agents_logs_are_read_without_following_its_links(tmp_path):
    for name in ("home/logs/a.jsonl", "private/b.jsonl"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "home/more").symlink_to(tmp_path / "private")
    (tmp_path / "home/logs/b.jsonl").symlink_to(tmp_path / "private/b.jsonl")
    assert read_job_files(tmp_path / "home", ["*/*.jsonl"]) == {
        "logs/a.jsonl": b"home/logs/a.jsonl"
    }
