import os
import subprocess

import pytest
from hypothesis import settings
from support.billing import Shop
from support.checks import paid_settings
from support.provider import KEY, FakeProvider
from support.sandboxes import require
from support.study import Folder
from support.workbench import Workbench

pytest.register_assert_rewrite("support.harness_contract")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(params=["docker", "bubblewrap"])
def sandbox(request):
    """The name of each default sandbox in turn."""
    return require(request.param)


@pytest.fixture
def docker():
    return require("docker")


@pytest.fixture
def bubblewrap():
    return require("bubblewrap")


@pytest.fixture
def folder(tmp_path):
    """An empty study. Its path has a space in it, as users' do."""
    return Folder(tmp_path / "a study")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("ASSAY_TESTS_MAY_NOT_SKIP"):
        report.outcome = "failed"
    return report


@pytest.fixture
def shop():
    with Shop() as server:
        yield server
        server.reopen()
        server.shutdown()


@pytest.fixture(scope="session")
def finished_once(tmp_path_factory):
    cells = {
        name: {"harness": "shell-loop", "model": f"scripted/{name}"} for name in ("right", "wrong")
    }
    prices = {"scripted/right": {"input": 5, "output": 25}}
    study = Folder(tmp_path_factory.mktemp("finished") / "study")
    study.make(tasks=2, cells=cells, prices=prices).assay("run")
    return study


@pytest.fixture
def finished(finished_once, folder):
    """A copy of a finished study: two tasks, which cell `right` solves and `wrong` does not."""
    subprocess.run(["cp", "-a", finished_once.root, folder.root], check=True)
    folder.base = finished_once.base
    return folder


@pytest.fixture
def provider():
    with FakeProvider() as server:
        yield server


@pytest.fixture
def paid(folder, provider, bubblewrap, monkeypatch):
    """Makes a study whose models `provider` serves."""
    monkeypatch.setenv("FAKE_KEY", KEY)
    return lambda tasks=1, **config: folder.make(
        tasks, **paid_settings(provider, bubblewrap, **config)
    )


@pytest.fixture
def work(tmp_path):
    return Workbench(tmp_path)
