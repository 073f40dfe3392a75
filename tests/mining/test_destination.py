import pytest

from assay.errors import AssayError
from assay.mining.destination import find_destination
from assay.study.config.template import WORKFLOW


@pytest.fixture
def place(tmp_path):
    (tmp_path / "study/config").mkdir(parents=True)
    (tmp_path / "study/config/config.yaml").write_text("study: s\ntasks: suite\n")
    return tmp_path


@pytest.mark.parametrize(
    ("at_hand", "into", "root", "tasks"),
    [
        (".", "new", "new", "new/tasks"),
        (".", "new/tasks", "new", "new/tasks"),
        (".", "study", "study", "study/suite"),
        (".", "study/suite", "study", "study/suite"),
        ("study", "suite", "study", "study/suite"),
        ("study", ".", "study", "study/suite"),
        ("study", "more", "study", "study/more"),
        ("study", "../new", "new", "new/tasks"),
        ("repo", "tasks", "repo/tasks", "repo/tasks/tasks"),
    ],
)
def test_into_names_a_study_or_its_tasks(place, at_hand, into, root, tasks):
    found = find_destination(into, place / at_hand, place / "repo")
    assert (found.root, found.tasks) == (place / root, place / tasks)


def test_the_demo_in_a_clone_does_not_capture_a_new_study(place):
    assert find_destination("my-study", WORKFLOW, place).root == WORKFLOW / "my-study"


@pytest.mark.parametrize("into", ["repo", "study/suite/more"])
def test_a_place_that_would_be_spoiled_is_refused(place, into):
    with pytest.raises(AssayError, match="Name "):
        find_destination(into, place, place / "repo")
