"""The errand is played here, as a sandbox that may write anything. Codex's own is in runs/."""

import asyncio
import json

import pytest
from support.vendor import codex_tokens, jwt, write_auth

from assay.errors import AssayError
from assay.execution.logins.vendors.chatgpt_auth import AuthFile
from assay.sandboxes.jobs import Job, JobResult
from assay.study.cells import Limits

JOB = Job((), Limits(), 1)


@pytest.fixture
def path(tmp_path):
    write_auth(tmp_path / "auth.json", seconds=600)
    return tmp_path / "auth.json"


def renew(path, write, workers=1):
    errands = []

    async def errand(job, hosts):
        errands.append(hosts)
        await asyncio.sleep(0.01)
        write(job.mounts[-1].source / "auth.json")
        return JobResult(1, None, 0, b"", b"")

    async def main():
        files = [AuthFile(path.name, path.parent) for _ in range(workers)]
        await asyncio.gather(*(file.renew(JOB, errand) for file in files))

    asyncio.run(main())
    return errands


def test_workers_renew_once_between_them_and_take_only_the_tokens(path):
    new, before = codex_tokens(), json.loads(path.read_text())
    written = json.dumps({"tokens": new | {"account_id": "other"}, "OPENAI_API_KEY": "planted"})
    assert renew(path, lambda file: file.write_text(written), workers=4) == [("auth.openai.com",)]
    after = json.loads(path.read_text())
    tokens = new | {"account_id": "account"}
    assert after == before | {"tokens": tokens, "last_refresh": after["last_refresh"]}
    assert not list(path.parent.glob("*renewing*"))


def test_tokens_that_a_killed_worker_got_are_not_lost(path):
    new = codex_tokens()

    def write_and_die(file):
        file.write_text(json.dumps({"tokens": new}))
        raise InterruptedError

    with pytest.raises(InterruptedError):
        renew(path, write_and_die)
    assert renew(path, write_and_die) == []
    assert json.loads(path.read_text())["tokens"]["refresh_token"] == new["refresh_token"]


@pytest.mark.parametrize("kind", ["garbage", "link", "another account"])
def test_what_is_not_a_renewal_leaves_the_users_file_alone(path, kind):
    def write(file):
        file.unlink()
        if kind == "link":
            write_auth(path.with_name("elsewhere.json"))
            file.symlink_to(path.with_name("elsewhere.json"))
        else:
            tokens = codex_tokens() | {"id_token": jwt(600, account="other")}
            file.write_text("[" * 9999 if kind == "garbage" else json.dumps({"tokens": tokens}))

    before = path.read_bytes()
    with pytest.raises(AssayError, match="could not renew"):
        renew(path, write)
    assert path.read_bytes() == before
