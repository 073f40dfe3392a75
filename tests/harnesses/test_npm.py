"""Installing from npm: here from archives that the test makes, and then the real programs."""

import io
import json
import subprocess
import tarfile

import pytest

from assay.common.files import sha256
from assay.harnesses.install.npm import NpmBundle, NpmPackage

SCRIPT = b"#!/bin/sh\necho ran\n"


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """npm takes an archive's path in place of a name, so no registry is asked."""
    monkeypatch.setenv("ASSAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))

    def publish(name, path, content):
        scripts = dict.fromkeys(("prepare", "postinstall"), f"touch {tmp_path}/script-ran")
        manifest = json.dumps({"name": name, "version": "1.0.0", "scripts": scripts}).encode()
        with tarfile.open(tmp_path / f"{name}.tgz", "w:gz") as archive:
            for member, data in (("package.json", manifest), (path, content)):
                entry = tarfile.TarInfo(f"package/{member}")
                entry.size, entry.mode = len(data), 0o644
                archive.addfile(entry, io.BytesIO(data))
        return tmp_path / f"{name}.tgz"

    return publish


def test_compressed_program_is_expanded_and_no_install_script_runs(publish, tmp_path):
    compress = "process.stdout.write(zlib.brotliCompressSync(fs.readFileSync(0)))"
    archive = publish(
        "a", "bin/a.br", subprocess.check_output(["node", "-e", compress], input=SCRIPT)
    )
    package = NpmPackage(str(archive), "bin", "a", brotli=True)
    assert package.install() == sha256(archive.read_bytes())
    assert subprocess.check_output(package.folder / "a") == b"ran\n"
    assert not (tmp_path / "script-ran").exists()


def test_bundle_holds_and_pins_every_part(publish):
    a, b, c = (NpmPackage(str(publish(name, "bin/x", name.encode())), "bin", "x") for name in "abc")
    first, second = (NpmBundle({"agent": a, "runtime": other}, ()) for other in (b, c))
    assert first.install() == first.install() != second.install()
    for bundle, expected in ((first, ["a", "b"]), (second, ["a", "c"])):
        assert [(bundle.folder / part / "x").read_text() for part in bundle.parts] == expected


def test_scripted_model_solves_a_task_with_each_program(folder, bubblewrap):
    names = ("opencode", "grok", "gemini-cli")
    cells = {name: {"harness": name, "model": "scripted/right"} for name in names}
    folder.make(sandbox=[bubblewrap], cells=cells).assay("run", "results/tables/runs.csv")
    rows = [(row["outcome"], row["verdict"]) for row in folder.table("runs")]
    assert rows == [("completed", "pass")] * 3
