import os
import signal
import subprocess
import threading

import pytest
from support.checks import cell, paid_settings, rows, saying
from support.history import COMMAND, RUNNER, Repository, assay, described, task_folders
from support.provider import KEY, USAGE_USD, Answer, FakeProvider, failure
from support.study import Folder, wait_until

from assay.execution import model_probe as asking
from assay.lifecycle.freezing import freeze
from assay.record.entries import Start
from assay.study.keys import Key

pytestmark = pytest.mark.usefixtures("bubblewrap")

WRITTEN = saying("I will use <prompt> tags. <prompt>Set tax_rate.</prompt>")
APPROVE = saying("<reasons>It is whole.</reasons><verdict>approve</verdict>")
REJECT = saying("<reasons>It has no value.</reasons><verdict>reject</verdict>")
BOTH = ("--writer", "claude", "--reviewer", "codex")


@pytest.fixture(scope="module")
def mined_once(tmp_path_factory):
    place = tmp_path_factory.mktemp("mined")
    repo = Repository(place / "app")
    repo.commit("Start", {"run.sh": RUNNER})
    repo.commit("Add tax", {"src/a": "tax_rate=2\n", "tests/a": "grep -q tax_rate=2 src/a\n"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", f"unix://{place}/no-engine")
        assay("mine", repo.root, "--into", place / "study", "--test", COMMAND)
    return place


@pytest.fixture
def mined(mined_once, tmp_path):
    subprocess.run(["cp", "-a", f"{mined_once}/.", tmp_path], check=True)
    study = Folder(tmp_path / "study")
    (study.task,) = task_folders(study.root / "tasks")
    return study


@pytest.fixture
def provider(mined, monkeypatch):
    """It serves both cells of the study, which is frozen."""
    with FakeProvider() as server:
        cells = {"claude": cell("writer"), "codex": cell("reviewer")}
        settings = paid_settings(server, "bubblewrap", cells=cells)
        monkeypatch.setenv("FAKE_KEY", KEY)
        limits = settings["limits"] | {"test_seconds": 120}
        mined.configure(**settings | {"limits": limits, "contrasts": [list(cells)]})
        freeze(mined.root, 1)
        yield server


def prompts(study, *arguments, **options):
    return assay("prompts", "-d", study.root, *arguments, **options)


def labels(study, *names):
    return [described(study.task)["labels"][name] for name in names]


def test_a_freeze_labels_an_edited_prompt_anew_and_declares_what_it_can(mined):
    assert "# No task has this label yet" in (mined.root / "config/config.yaml").read_text()
    file = mined.task / "task.yaml"
    file.write_text(f"# Mine.\n{file.read_text()}")
    (mined.task / "prompt.md").write_text("Set tax_rate to 2.\n")
    config = mined.root / "config/config.yaml"
    text = config.read_text().replace("claude-code", "shell-loop")
    config.write_text(
        text.replace("harness: codex", "harness: shell-loop").replace(", effort: high", "")
    )

    assay("freeze", "-d", mined.root)

    design = mined.record().plan.design
    frozen = design.tasks[mined.task.name].labels
    assert (frozen["white_box"], frozen["prompt"]) == ("no", "edited")
    assert {"white_box": ("no",)} in [contrast.where for contrast in design.contrasts()]
    assert file.read_text().startswith("# Mine.\n")


def test_models_write_and_review_on_the_record_and_the_study_freezes_again(mined, provider):
    assert labels(mined, "white_box") == ["yes"]
    provider.will(saying("<prompt>Add a tax.</prompt>"), REJECT, WRITTEN, APPROVE)

    assert "Bought 4 answer(s)" in prompts(mined, *BOTH)

    assert (mined.task / "prompt.md").read_text() == "Set tax_rate.\n"
    assert labels(mined, "prompt", "review", "white_box") == [
        "model-written",
        "model-reviewed",
        "no",
    ]
    assert "It has no value." in str(provider.requests[2].body)
    assert rows(mined, "checks", "kind", "cell") == [("write", "claude"), ("review", "codex")] * 2
    assert mined.record().state.charged_usd == 4 * USAGE_USD
    assert "Bought 0 answer(s)" in prompts(mined, *BOTH)
    assert freeze(mined.root, 1).committed
    (mined.task / "prompt.md").write_text("My own words.\n")
    assert "you edited it" in prompts(mined, "--writer", "claude")
    assert labels(mined, "prompt", "review", "white_box") == ["edited", "none", "yes"]
    assert len(provider.requests) == 4


def test_a_kill_loses_no_answer(mined, provider):
    never = threading.Event()
    provider.will(WRITTEN, lambda *_: Answer([never]), APPROVE)
    process = mined.start("prompts", *BOTH)
    wait_until(lambda: len(provider.requests) == 2)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    never.set()

    prompts(mined, *BOTH)

    assert [request.model for request in provider.requests] == ["writer", "reviewer", "reviewer"]
    assert labels(mined, "prompt", "review") == ["model-written", "model-reviewed"]


def test_an_answer_that_came_just_before_a_crash_is_used(mined, provider, monkeypatch):
    provider.will(WRITTEN)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(asking, "finish_attempt", lambda *_: 1 / 0)
        prompts(mined, "--writer", "claude")
    assert "Bought 0 answer(s)" in prompts(mined, "--writer", "claude")
    assert (mined.task / "prompt.md").read_text() == "Set tax_rate.\n"
    assert len(provider.requests) == 1


def test_a_cut_answer_or_a_refused_key_changes_nothing(mined, provider):
    before = mined.files("tasks")
    provider.will(failure(401, "Bad key.", "authentication_error"), saying("<prompt>Set the"))
    assert "gave no answer" in prompts(mined, "--writer", "claude", fails=True)
    assert "gave no whole prompt" in prompts(mined, "--writer", "claude")
    assert mined.files("tasks") == before


def test_nothing_is_bought_past_the_stop_loss_or_before_a_freeze(mined, provider):
    limits = {"test_seconds": 120, "run_usd": 5, "stop_loss_usd": 0.0001}
    mined.configure(limits=limits)
    assert "stop-loss" in prompts(mined, *BOTH, fails=True)
    mined.configure(repeats=3)
    assert "Run `assay freeze`" in prompts(mined, *BOTH, fails=True)
    assert "its own prompts" in prompts(mined, *BOTH[:3], "claude", fails=True)
    assert not provider.requests


def test_a_task_that_has_runs_is_not_changed(mined, provider):
    record, key = mined.record(), Key("main", mined.task.name, "claude", 1)
    record.ledger.append(Start(key, 1, record.plan.config_hash(key)))
    (mined.task / "prompt.md").write_text("Set tax_rate.\n")
    before = mined.files("tasks")
    assert "has runs" in prompts(mined, *BOTH, fails=True)
    assert (provider.requests, mined.files("tasks")) == ([], before)
