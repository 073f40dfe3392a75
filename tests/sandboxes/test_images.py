"""Building, fetching and pinning images, on an old engine and on one with the containerd store."""

import asyncio
import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
from docker import APIClient, DockerClient
from msgspec import UNSET
from msgspec.structs import replace

from assay.sandboxes.backends import bubblewrap
from assay.sandboxes.backends.docker import backend as back_end
from assay.sandboxes.backends.docker import container, dockerfiles, images
from assay.sandboxes.backends.docker.backend import Docker
from assay.sandboxes.base import SandboxError
from assay.sandboxes.jobs import Job, RuntimeEnvironment
from assay.sandboxes.pinning import image_of
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import run_job
from assay.study.cells import Limits
from assay.study.environments import Environment

NEWER = Path(os.environ.get("ASSAY_NEWER_DOCKER", "/var/tmp/assay-buildkit"), "docker.sock")
BUILT = Environment(dockerfile="x")


@pytest.fixture
def use_newer(docker, monkeypatch):
    if not NEWER.exists():
        pytest.skip(f"needs {NEWER}, which .ci/buildkit-up.sh makes")
    return lambda: monkeypatch.setenv("DOCKER_HOST", f"unix://{NEWER}")


@pytest.fixture
def dockerfile(docker, tmp_path):
    """Writes one that starts from this machine's shell, with a layer that no other test has."""
    context = tmp_path / "context"
    for program in ["/bin/sh", *re.findall(r"/\S+", subprocess.getoutput("ldd /bin/sh"))]:
        (context / f"root{program}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(program, context / f"root{program}")
    (context / "root/word").write_text(secrets.token_hex())

    def write(steps=""):
        (context / "Dockerfile").write_text(f"FROM scratch\nCOPY root /\n{steps}")
        return context / "Dockerfile"

    return write


def output(pinned_environment, script):
    with new_scratch() as scratch:
        job = Job(("/bin/sh", "-c", script), Limits(), 90)
        runtime_env = RuntimeEnvironment(Docker(), pinned_environment, ())
        return asyncio.run(run_job(runtime_env, scratch, job, asyncio.Event())).stdout.decode()


def test_buildkits_syntax_takes_effect(use_newer, dockerfile):
    use_newer()
    path = dockerfile(
        "ARG TARGETOS\n"
        "RUN <<EOF\necho ran on $TARGETOS > /a\nEOF\n"
        "RUN read line <<EOF && echo $line > /b\nfed\nEOF\n"
        "RUN --mount=source=data,target=/mounted read line < /mounted; echo $line > /c\n"
        "COPY --chmod=755 data /d\n"
    )
    path.with_name("data").write_text("mounted\n")
    script = "for f in a b c; do read line < /$f; echo $line; done; [ -x /d ] && echo runnable"
    assert output(Docker().provide(BUILT, path), script) == "ran on linux\nfed\nmounted\nrunnable\n"


def test_an_unchanged_dockerfile_gives_the_same_image_again(use_newer, dockerfile):
    use_newer()
    assert Docker().provide(BUILT, dockerfile()) == Docker().provide(BUILT, dockerfile())


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("RUN <<EOF\ntrue\nEOF\n", True),
        ("run cat \\\n  > /f <<-'END' && true\n\tx\n\tEND\n", True),
        ("# escape=`\n#syntax = docker/dockerfile:1\nFROM x\n", True),
        ("ARG TARGETARCH\n", True),
        ("FROM --platform=$BUILDPLATFORM x\n", True),
        ("COPY --from=a \\\n  --link / /\n", True),
        ("RUN --mount=type=cache,target=/c true\n", True),
        ("FROM x\n# syntax=late\nCOPY --from=a --chown=1 / /\nRUN ls --all\n", False),
        ("RUN echo $((1 << 4)) && cat <<< word\nRUN true\n", False),
    ],
)
def test_what_only_buildkit_reads_is_recognised(tmp_path, text, needs):
    (tmp_path / "Dockerfile").write_text(text)
    assert bool(dockerfiles.needs_buildkit(tmp_path / "Dockerfile")) == needs


def test_without_buildkit_a_heredoc_is_refused_and_a_plain_file_is_built(
    dockerfile, monkeypatch, capfd
):
    monkeypatch.setenv("DOCKER_BUILDKIT", "0")
    with pytest.raises(SandboxError, match=r"a heredoc, which needs BuildKit.*buildx"):
        Docker().provide(BUILT, dockerfile("RUN <<EOF\ntrue\nEOF\n"))
    assert Docker().has(Docker().provide(BUILT, dockerfile()))
    assert "classic builder" in "".join(capfd.readouterr())


def test_a_pin_of_the_classic_builder_stands_until_its_context_changes(dockerfile, monkeypatch):
    path = dockerfile("RUN echo built > /a\n")
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_BUILDKIT", "0")
        pinned = replace(Docker().provide(BUILT, path), contents=UNSET)
    path.touch()
    assert Docker().provide_again(BUILT, path, pinned) == pinned
    (path.parent / "root/word").write_text("edited")
    assert Docker().provide_again(BUILT, path, pinned).digest != pinned.digest


def test_a_pinned_image_is_not_built_again_unless_its_context_changes(dockerfile, monkeypatch):
    path = dockerfile()
    pinned = Docker().provide(BUILT, path)
    with monkeypatch.context() as patch:
        patch.setattr(dockerfiles, "_docker_build", lambda *_: pytest.fail("It was built again."))
        assert Docker().provide_again(BUILT, path, pinned) == pinned
    (path.parent / "root/word").write_text("edited")
    assert (
        output(Docker().provide_again(BUILT, path, pinned), "read w < /word; echo $w") == "edited\n"
    )


def test_a_pin_holds_in_an_engine_with_the_other_image_store(use_newer, dockerfile):
    name = f"assay-environment:moved-{secrets.token_hex(4)}"
    Docker().build(dockerfile("ENV WORD=moved\n")).tag(name)
    pinned = Docker().provide(Environment(image=name), None)
    saved = subprocess.run(["docker", "save", name], check=True, capture_output=True).stdout
    use_newer()
    subprocess.run(["docker", "load"], input=saved, check=True, capture_output=True)
    assert Docker().image_id(name) != image_of(pinned)
    assert Docker().provide_again(Environment(image=name), None, pinned) == pinned
    assert Docker().has(pinned)
    assert output(pinned, "echo $WORD") == "moved\n"
    images.keep_as(Docker().build(dockerfile("ENV WORD=other\n")), image_of(pinned))
    assert not Docker().has(pinned)


def test_a_platform_is_built_for_pinned_and_run(use_newer, dockerfile):
    use_newer()
    own = "linux/amd64" if os.uname().machine == "x86_64" else "linux/arm64"
    pinned_environment = Docker().provide(replace(BUILT, platform=own), dockerfile())
    assert pinned_environment.digest.endswith(f" + platform {own}")
    assert output(pinned_environment, "echo ran") == "ran\n"
    assert Docker().build(dockerfile(), "linux/arm64").attrs["Architecture"] == "arm64"


@pytest.mark.filterwarnings("ignore:docker-credential-absent")
def test_a_broken_credential_helper_fails_no_build(dockerfile, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text(json.dumps({"credHelpers": {"other.test": "absent"}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    assert Docker().has(Docker().provide(BUILT, dockerfile()))


@pytest.mark.filterwarnings("ignore:docker-credential-absent")
def test_a_pull_goes_on_without_a_missing_credential_helper_and_tells_a_late_error(
    docker, tmp_path, monkeypatch
):
    (tmp_path / "config.json").write_text(json.dumps({"credsStore": "absent"}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    news = [{"status": "Downloading"}, {"errorDetail": {"message": "no space left on device"}}]
    monkeypatch.setattr(APIClient, "_post", lambda api, *_, **__: api.get(f"{api.base_url}/_ping"))
    monkeypatch.setattr(APIClient, "_stream_helper", lambda *_, **__: news)
    with pytest.raises(SandboxError, match="fetch the image local/absent:1: no space left"):
        Docker().provide(Environment(image="local/absent:1"), None)


def test_on_arm_an_image_that_is_only_for_amd64_is_fetched_as_that(docker, monkeypatch):
    asked = []

    def pull(api, name, platform, **_):
        asked.append(platform)
        return [{"error": "the end" if platform else "no matching manifest for linux/arm64/v8"}]

    monkeypatch.setattr(APIClient, "pull", pull)
    monkeypatch.setattr(DockerClient, "version", lambda _: {"Arch": "arm64"})
    with pytest.raises(SandboxError, match="the end"):
        Docker().provide(Environment(image="local/absent:1"), None)
    assert asked == [None, "linux/amd64"]


def test_a_scratch_folder_that_the_engine_cannot_see_is_found_by_the_probe(dockerfile, monkeypatch):
    mount = back_end.Mount
    monkeypatch.setattr(
        back_end, "Mount", lambda to, at, *a, **k: mount(to, f"/unseen{at}", *a, **k)
    )
    with pytest.raises(SandboxError, match="Set TMPDIR"):
        Docker().provide(BUILT, dockerfile())


def test_the_api_that_is_spoken_is_no_newer_than_the_cap(docker, monkeypatch):
    monkeypatch.setattr(container, "_NEWEST_API", "1.40")
    assert container.connect().api.api_version == "1.40"


@pytest.mark.parametrize(("switch", "named"), [("1\n", True), ("0\n", False)])
def test_bubblewraps_failure_names_apparmor_where_it_is_the_cause(
    tmp_path, monkeypatch, switch, named
):
    (tmp_path / "switch").write_text(switch)
    failed = subprocess.CompletedProcess([], 1, "", "bwrap: loopback: Failed RTM_NEWADDR")
    monkeypatch.setattr(bubblewrap, "_APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setattr(bubblewrap, "_try", lambda *_: failed)
    assert ("bwrap-userns-restrict" in bubblewrap.Bubblewrap().obstacle({})) == named
