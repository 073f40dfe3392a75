import subprocess
from collections import Counter

import pytest
from support.billing import calling_cell
from support.study import FIX, IMAGE, shell_cell

from assay.errors import AssayError
from assay.execution import block
from assay.lifecycle.invocation import prepare_invocation
from assay.study.keys import Block


def test_each_ending_has_its_outcome_and_its_patch_is_graded_as_it_stood(folder, sandbox):
    brief = {"wall_seconds": 3}
    cells = {
        "done": shell_cell(f'grep -q "$ASSAY_TASK" "$ASSAY_PROMPT" && {FIX}'),
        "idle": shell_cell("true"),
        "crashed": shell_cell(f"{FIX}; exit 3"),
        "ceilinged": shell_cell(f"{FIX}; while :; do :; done", limits=brief),
        "late": shell_cell(f"trap '' TERM INT; sleep 60; {FIX}", limits=brief),
        "bloated": shell_cell(f"{FIX}; truncate -s 1G answer.txt"),
    }
    folder.make(sandbox=sandbox, cells=cells).assay("run")
    assert {row["cell"]: (row["outcome"], row["verdict"]) for row in folder.table("runs")} == {
        "done": ("completed", "pass"),
        "idle": ("completed", "fail"),
        "crashed": ("agent_error", "pass"),
        "ceilinged": ("ceiling_wallclock", "pass"),
        "late": ("ceiling_wallclock", "fail"),
        "bloated": ("agent_error", "apply_error"),
    }


@pytest.mark.parametrize("command", [["no-such-agent"], ["sh", "-c", "no-such-agent"]])
def test_a_program_that_cannot_start_pauses_the_study_and_is_no_failure(
    folder, bubblewrap, command
):
    folder.make(sandbox=bubblewrap, cells={"a": {"harness": "command", "command": command}})
    output = folder.assay("run", fails=True)
    assert "paused, and no retry was used" in output
    assert "no-such-agent" in output
    folder.configure(cells={"a": shell_cell(FIX)})
    folder.assay("amend", "-m", "The command was wrong")
    folder.assay("run")
    assert [(row["outcome"], row["score"]) for row in folder.table("runs")] == [
        ("infra", ""),
        ("completed", "1"),
    ]


def test_a_missing_image_stops_the_study_and_a_changed_one_needs_an_amendment(
    folder, docker, tmp_path
):
    def build(text):
        folder.write("envs/Dockerfile", f"FROM {IMAGE}\nCOPY note /note\n")
        folder.write("envs/note", f"{tmp_path} {text}")

    def remove_image():
        digest = folder.record().plan.environments["python"].digest
        subprocess.run(["docker", "rmi", "-f", digest], check=True, capture_output=True)

    build("first")
    environments = {"python": {"dockerfile": "envs/Dockerfile"}}
    folder.make(
        sandbox=docker,
        environments=environments,
        cells={"a": shell_cell(f"grep -q second /note && {FIX}")},
    )
    folder.assay("freeze")
    remove_image()
    build("second")
    assert "Environment python was frozen as sha256:" in folder.assay("run", fails=True)
    assert not folder.record().state.attempts
    assert "environments.python.digest" in folder.assay("amend", "-m", "The image was lost")
    folder.assay("run")
    remove_image()
    assert folder.table("rates")[0]["rate"] == "1"


def test_an_outage_that_spares_small_questions_pauses_the_study_before_it_burns_every_retry(
    folder, bubblewrap, shop, monkeypatch
):
    monkeypatch.setattr(block, "OUTAGE_KEYS", 2)
    monkeypatch.setattr(shop, "sell", lambda buyer: 1 / 0)  # it hangs up on every agent
    cells = {name: calling_cell(name) for name in "abc"}
    folder.make(sandbox=bubblewrap, cells=cells, **shop.settings()).assay("freeze")
    study = folder.record().study
    prepare_invocation(study, 1)
    with pytest.raises(AssayError, match="paused, to save its retries"):
        block.run_block(study, Block("main", "t0", 1))
    tries = Counter(attempt.start.key for attempt in folder.record().state.runs())
    assert sorted(tries.values()) == [1, 3]
