import os

import pytest

from assay.common.package_indexes import index_variables, python_index, uv_variables

MIRROR = "https://mirror.invalid/simple"


@pytest.fixture
def pip_conf(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (path := tmp_path / "config/pip/pip.conf").parent.mkdir(parents=True)
    path.write_text(f"[global]\nindex-url = https://other.invalid\n[install]\nindex_url = {MIRROR}")
    return path


def test_a_mirror_in_pip_conf_serves_setups_installs_and_downloads(pip_conf):
    assert index_variables()["PIP_INDEX_URL"] == python_index() == MIRROR
    assert uv_variables() == {"UV_DEFAULT_INDEX": MIRROR}


def test_a_variable_beats_the_file_unless_it_is_empty(pip_conf, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "")
    assert python_index() == MIRROR
    monkeypatch.setenv("PIP_INDEX_URL", "https://own.invalid")
    assert python_index() == "https://own.invalid"


def test_uv_keeps_an_index_of_its_own(pip_conf, monkeypatch):
    monkeypatch.setenv("UV_INDEX_URL", "https://own.invalid")
    assert uv_variables() == {}


def test_no_file_is_read_if_pip_is_told_to_read_none(pip_conf, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    assert python_index() is None


@pytest.mark.parametrize("broken", [b"no section", b"\xff\xfe", b"[global]\na = 1\na = 2"])
def test_a_broken_file_does_not_hide_the_others(pip_conf, tmp_path, broken):
    (tmp_path / ".pip").mkdir()
    (tmp_path / ".pip/pip.conf").write_bytes(broken)
    assert python_index() == MIRROR
