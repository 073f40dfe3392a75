import pytest

from assay.errors import AssayError
from assay.sandboxes import load_sandbox
from assay.study.config.reader import Config

DB = {"image": "postgres:17", "port": 5432}


def read(folder, **settings):
    folder.make(environments={"app": {"host": True, **settings}})
    return Config(folder.root).environments


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"lockfiles": ["a"]}, "lockfiles.*there is none"),
        ({"setup": "true", "lockfiles": ["../a"]}, "not within the repository"),
        ({"workdir": "app"}, "workdir.*own folder"),
        ({"workdir": "/assay/home"}, "workdir.*own folder"),
        ({"services": {"db": {"port": 1}}}, "db.*an image or a command"),
        ({"services": {"db": {"image": "a"}}}, "db.*a port or a health command"),
        ({"services": {"db": DB | {"command": "'a"}}}, "command.*no closing quotation"),
        ({"services": {"a": DB, "b": DB}}, "its own port"),
    ],
)
def test_bad_setting_is_named(folder, settings, said):
    with pytest.raises(AssayError, match=said):
        read(folder, **settings)


def test_services_keep_their_order_and_bubblewrap_refuses_them_by_name(folder):
    environments = read(folder, services={"db": DB, "cache": DB | {"port": 1}})
    assert [service.name for service in environments["app"].services] == ["db", "cache"]
    assert "'db' of environment 'app'" in load_sandbox("bubblewrap").obstacle(environments)


def test_setup_never_runs_outside_a_sandbox(folder):
    assert "needs a real sandbox" in load_sandbox("none").obstacle(read(folder, setup="true"))
