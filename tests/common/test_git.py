import pytest

from assay.common.git import GitCrash, git


def test_missing_git_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GitCrash, match="git is not on the PATH"):
        git(tmp_path, "version")


def test_only_remotes_get_the_users_way_to_connect(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", "my-ssh")
    monkeypatch.setenv("GIT_NAMESPACE", "mine")
    show = ("-c", 'alias.seen=!echo "$GIT_SSH_COMMAND,$GIT_NAMESPACE"', "seen")
    assert git(tmp_path, *show, as_user=True) == b"my-ssh,\n"
    assert git(tmp_path, *show) == b",\n"
