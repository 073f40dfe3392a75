"""Settings across several sources and several commands."""

import json
import shutil

import pytest
from support.study import Folder

from assay.common.files import sha256
from assay.errors import AssayError
from assay.interop import settings
from assay.interop.importing import import_results
from assay.interop.source import Choices
from assay.lifecycle.freezing import freeze
from assay.record.imports import read_imports


@pytest.fixture
def job(tmp_path):
    def write(task, version="1.0", model="m", **agent):
        result = {
            "task_name": task,
            "trial_name": task,
            "agent_info": {"name": "codex", "version": version},
            "config": {"agent": {"model_name": model, **agent}},
            "verifier_result": {"rewards": {"reward": 1}},
        }
        path = Folder(tmp_path / "jobs").write(f"{task}/x/result.json", json.dumps(result))
        return str(path.parent.parent)

    return write


def add(folder, *sources, **choices):
    return import_results(sources, folder.root, label=None, cores=1, choices=Choices(**choices))


def cells(folder):
    return {run.task: run.cell for *_, each in read_imports(folder.root) for run in each.runs}


def test_sources_of_one_command_are_named_apart(folder, job):
    said = add(folder, job("t1"), job("t2", "2.0"), job("t3"))
    assert cells(folder) == {"t1": "codex+m+1.0", "t2": "codex+m+2.0", "t3": "codex+m+1.0"}
    assert "Runs of codex+m differ in version" in said


def test_a_later_command_joins_only_the_cell_of_the_same_settings(folder, job):
    for task, version in {"t1": "1.0", "t2": "2.0", "t3": "1.0", "t4": "2.0"}.items():
        add(folder, job(task, version))
    assert list(cells(folder).values()) == ["codex+m", "codex+m+2.0"] * 2
    assert "nothing to add" in add(folder, job("t2", "2.0"))


def test_a_name_that_the_user_gives_cannot_mix_settings_unnoticed(folder, job):
    add(folder, f"mine={job('t1')}")
    before = folder.files(".")
    with pytest.raises(AssayError, match=r"differ in version .* cell mine.*--pool version"):
        add(folder, f"mine={job('t2', '2.0')}")
    assert folder.files(".") == before
    add(folder, f"mine={job('t2', '2.0')}", pool=("version",))
    assert cells(folder) == {"t1": "mine", "t2": "mine"}
    assert list(read_imports(folder.root))[-1][2].labels == ("pooled over version",)


def test_jobs_of_an_unknown_model_share_a_cell_only_by_the_users_word(folder, job):
    add(folder, job("t1", model=None))
    add(folder, job("t2", model=None))
    add(folder, f"haiku={job('t3', model=None)}", f"haiku={job('t4', model=None)}")
    assert list(cells(folder).values()) == ["codex", "codex+t2", "haiku", "haiku"]


def test_a_variable_splits_cells_but_neither_shows_nor_can_be_guessed(folder, job, tmp_path):
    values = {"t1": "hunter2", "t2": "opensesame", "t3": "hunter2"}
    said = "".join(add(folder, job(task, env={"MODEL": it})) for task, it in values.items())
    assert list(cells(folder).values()) == ["codex+m", "codex+m+env.MODEL", "codex+m"]
    freeze(folder.root, 1)
    written = said.encode() + b"".join(folder.files(".").values())
    for value in values.values():
        assert value.encode() not in written
        assert sha256(json.dumps(value).encode())[:16].encode() not in written
    other = Folder(tmp_path / "other")
    add(other, job("t1", env={"MODEL": "hunter2"}))
    assert next(read_imports(other.root))[2].cells != next(read_imports(folder.root))[2].cells


def test_without_the_key_private_settings_are_not_guessed_at(folder, job):
    add(folder, job("t1", env={"A": "1"}))
    shutil.rmtree(folder.root / "secrets")
    assert "nothing to add" in add(folder, job("t1", env={"A": "1"}))
    with pytest.raises(AssayError, match="imports-key is missing"):
        add(folder, job("t2", env={"A": "1"}))


def test_runs_join_a_cell_whose_settings_were_not_kept_only_by_name(folder, job):
    add(folder, job("t1"))
    (path,) = (folder.root / "imports").glob("*.json")
    path.write_text(
        json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "cells"})
    )
    assert "nothing to add" in add(folder, job("t1"))
    with pytest.raises(AssayError, match="settings cannot be compared"):
        add(folder, job("t2", "2.0"))
    add(folder, f"codex+m={job('t2')}")
    assert set(cells(folder).values()) == {"codex+m"}


def test_two_cells_of_another_study_cannot_be_given_one_name(folder, finished_once):
    with pytest.raises(AssayError, match="differ in model"):
        add(folder, *(f"both={cell}={finished_once.root}" for cell in ("right", "wrong")))


def test_too_many_settings_are_refused_with_the_one_to_pool(folder, job, monkeypatch):
    monkeypatch.setattr(settings, "MAX_VARIANTS", 2)
    jobs = [job(f"t{number}", env={"RUN": str(number)}) for number in range(3)]
    with pytest.raises(AssayError, match=r"differ in env\.RUN"):
        add(folder, *jobs)
    add(folder, *jobs, pool=("env",))
    assert set(cells(folder).values()) == {"codex+m"}


def test_a_choice_of_score_that_no_source_can_use_is_refused(folder, tmp_path):
    (tmp_path / "r.csv").write_text("task,cell,score\nt,a,1\n")
    with pytest.raises(AssayError, match="are for Harbor jobs and Inspect logs"):
        add(folder, str(tmp_path / "r.csv"), score="speed")
