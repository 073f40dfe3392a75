"""No call is lost when the folder that holds its journal is replaced or deleted."""

import shutil

import pytest
from support.provider import USAGE_USD


@pytest.mark.parametrize("calls_after", [0, 1])
def test_calls_reach_a_copy_that_takes_the_folders_place(open_door, tmp_path, calls_after):
    door, folder = open_door(), tmp_path / "journal0"
    door.ask()
    shutil.copytree(folder, tmp_path / "copy")
    door.ask()
    folder.rename(tmp_path / "old")
    (tmp_path / "copy").rename(folder)
    for _ in range(calls_after):
        door.ask()
        assert door.results == ["served"] * 3
    assert door.conclude(exit_code=0).outcome == "completed"
    assert door.spend.cost_usd == (2 + calls_after) * USAGE_USD
    assert door.journal.transcript().count(b"\n") == 2 * (2 + calls_after)


def test_another_attempts_journal_at_the_same_path_is_left_alone(open_door, tmp_path):
    door, folder = open_door(), tmp_path / "journal0"
    door.ask()
    folder.rename(tmp_path / "moved")
    (door.journal.make_local_folder() / "assay-other").touch()
    door.ask()
    door.conclude()
    assert door.results == []
    assert (tmp_path / "moved/local/calls").read_bytes().count(b'"served"') == 2


def test_deleted_journal_stops_the_run_and_keeps_its_calls(open_door, tmp_path):
    door = open_door()
    door.ask()
    shutil.rmtree(tmp_path / "journal0")
    door.ask()
    assert door.conclude().cause == "gateway"
    assert door.spend.cost_usd == USAGE_USD
