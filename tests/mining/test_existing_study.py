import pytest
from support.history import COMMAND, RUNNER, assay, described, feature, results
from support.study import IMAGE


@pytest.fixture
def no_engine():
    """This study names its own image, so Docker can run it."""


def test_a_study_without_cells_is_told_to_add_one(repo, folder):
    folder.write("config/config.yaml", "study: mine\nsandbox: [bubblewrap]\n")
    repo.commit("Start", {"README": ""})
    command = ("mine", repo.root, "--into", folder.root, "--test", COMMAND)

    assert "Add one" in assay(*command, fails=True)


def test_tasks_join_a_study_under_its_own_environment_and_setup(repo, folder, docker):
    environments = {
        "python": {"image": IMAGE},
        "shell": {"image": IMAGE, "setup": "cp runner.lock run.sh"},
    }
    folder.make(
        sandbox=["none", "docker"], environments=environments, phases={"main": {"tasks": ["t0"]}}
    )
    repo.commit("Start", {"README": ""})
    early = repo.commit("Add a", feature("a") | {"runner.lock": RUNNER})
    late = repo.commit("Add b", feature("b"))
    before = folder.files("config") | folder.files("tasks")
    command = ("mine", repo.root, "-d", folder.root, "--into", "tasks", "--test", COMMAND)

    assert "with --environment; the choices are python, shell" in assay(*command, fails=True)
    assert "In 1 task(s): no test could be planted" in assay(*command, "--environment", "shell")

    rows = results(folder.root / "tasks")
    assert (rows[early]["result"], rows[late]["result"]) == ("setup_fails", "kept")
    assert described(folder.root / "tasks" / rows[late]["task"])["environment"] == "shell"
    assert before.items() <= (folder.files("config") | folder.files("tasks")).items()
