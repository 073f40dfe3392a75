import base64
import io
import json
from urllib.parse import quote

import pytest
from support.study import shell_cell

from assay.bundles.leaks import refuse_leaks
from assay.common.secret_matcher import SecretMatcher, looks_secret, without_logins
from assay.errors import AssayError
from assay.lifecycle import freezing
from assay.lifecycle.validation import load_study

SECRET = "made/up+Secret?0123456789>>abcdefghij"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("AWS_SECRET_ACCESS_KEY", f"/{SECRET}", True),
        ("AWS_SESSION_TOKEN", SECRET, True),
        ("clientSecretValue", SECRET, True),
        ("DB_PASSWORD_OLD", SECRET, True),
        ("X", "ASIA0123456789ABCDEF", True),
        ("X", "github_pat_0123456789abcdef", True),
        ("X", "-----BEGIN RSA PRIVATE KEY-----", True),
        ("MYSQL_PWD", SECRET, True),
        ("DB_PASS", SECRET, True),
        ("OPENAI_API_KEYS", SECRET, True),
        ("DATABASE_URL", "postgres://app:0123456789abcdefghij@db.example.org/app", True),
        ("DATABASE_URL", "postgres://postgres:postgres@localhost/app", False),
        ("OLDPWD", "/home/somebody/a/long/folder", False),
        ("API_KEY", "dummy", False),
        ("GIT_AUTHOR_EMAIL", "somebody.with.a.long.name@example.org", False),
        ("TOKENIZERS_CACHE", SECRET, False),
        ("SSH_AUTH_SOCK", "/run/user/1000/keyring/ssh", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/somebody/account.json", False),
        ("REGION", "ASIA-PACIFIC-NORTH-EAST", False),
    ],
)
def test_a_secret_is_told_by_its_name_or_its_shape(name, value, secret):
    assert looks_secret(name, value) == secret


@pytest.mark.parametrize(
    "written",
    [
        SECRET.encode(),
        SECRET.encode().hex().upper().encode(),
        quote(SECRET, safe="").encode(),
        json.dumps(SECRET).replace("/", r"\/").encode(),
        *(base64.b64encode(f"{user}:{SECRET}!".encode()) for user in ("a", "ab", "abc")),
        base64.urlsafe_b64encode(f"a:{SECRET}!".encode()),
    ],
)
def test_a_known_secret_is_found_and_cut_however_it_is_written(written):
    known = SecretMatcher()
    known.add(f"Bearer {SECRET}\n", "KEY")
    across_two_reads = io.BytesIO(b"." * ((1 << 20) - 9) + written)
    assert known.find_in_stream(across_two_reads) == "KEY"
    assert b"[KEY]" in known.redact(written) and known.find(known.redact(written)) is None


def test_a_dummy_key_and_a_users_name_are_left_alone():
    known = SecretMatcher()
    known.add("EMPTY")
    known.add_logins("ssh://git@example.org/x")
    assert not known
    assert without_logins("at https://me:p@ss@host/a@b") == "at https://host/a@b"


@pytest.mark.parametrize(
    "variable", ["MY_ACCESS_KEY_ID", "MY_SECRET_ACCESS_KEY", "MY_SESSION_TOKEN", "UNNAMED_TOKEN"]
)
def test_no_part_of_an_aws_credential_is_published(folder, monkeypatch, variable):
    provider = {"platform": "bedrock", "region": "us-east-1", "key_env": "MY_ACCESS_KEY_ID"}
    cells = {"a": {"harness": "shell-loop", "model": "aws/m"}}
    study_state = load_study(folder.make(providers={"aws": provider}, cells=cells).root)
    # Those that the config names are sought even if they are too short to look secret.
    value = SECRET if variable == "UNNAMED_TOKEN" else SECRET[:16]
    monkeypatch.setenv(variable, value)
    draft = folder.write("draft/source", "nothing private").parent
    refuse_leaks(study_state, (), draft)
    for content in (value.encode(), base64.b64encode(f"user:{value}".encode())):
        folder.write("draft/source", content)
        with pytest.raises(AssayError, match=f"source holds the value of {variable}"):
            refuse_leaks(study_state, (), draft)


@pytest.mark.parametrize("variable", ["https_proxy", "PIP_INDEX_URL"])
def test_the_password_of_a_proxy_or_an_index_is_not_published(folder, monkeypatch, variable):
    study_state = load_study(folder.make().root)
    monkeypatch.setenv(variable, "https://me:made-up-password@example.invalid")
    draft = folder.write("draft/source", "password = made-up-password").parent
    with pytest.raises(AssayError, match=f"source holds the login in {variable}"):
        refuse_leaks(study_state, (), draft)


def test_a_token_from_a_logins_file_is_not_published(folder):
    folder.write("auth.json", json.dumps({"tokens": {"refresh_token": SECRET}}))
    cells = {"a": {"harness": "codex", "model": "openai/m", "login": "mine"}}
    folder.make(cells=cells, logins={"mine": {"auth_file": "auth.json"}})
    draft = folder.write("draft/source", SECRET).parent
    with pytest.raises(AssayError, match=r"a credential from auth\.json"):
        refuse_leaks(load_study(folder.root), (), draft)


@pytest.mark.parametrize(
    ("settings", "place"),
    [
        ({"cells": {"a": shell_cell("true", env={"DB_PASSWD": SECRET})}}, "cells.a.env.DB_PASSWD"),
        (
            {"environments": {"e": {"host": True, "env": {"X": "sk-ant-0123456789abcdefgh"}}}},
            "environments.e.env.X",
        ),
    ],
)
def test_a_real_secret_is_not_frozen_into_a_plan(folder, settings, place):
    with pytest.raises(AssayError, match=rf"yaml:\d+: {place}: this looks like a real") as refusal:
        freezing.freeze(folder.make(**settings).root, 1)
    assert "0123456789" not in str(refusal.value)
    assert not (folder.root / "record").exists()


def test_a_value_that_is_already_frozen_does_not_stop_the_study(folder, monkeypatch):
    cell = {"harness": "shell-loop", "model": "scripted/right", "env": {"DB_PASSWD": SECRET}}
    with monkeypatch.context() as earlier:
        earlier.setattr(freezing, "refuse_stored_secrets", lambda *_: None)
        freezing.freeze(folder.make(cells={"a": cell}).root, 1)
    folder.configure(repeats=2)
    assert freezing.amend(folder.root, "More", 1)[0].committed
