import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from support.workbench import contents, sh, write

from assay.common.files import sha256
from assay.errors import AssayError
from assay.study.tasks import Release, Releases
from assay.tasks import load_kind
from assay.tasks.downloads import downloads

OLD = {"pkg/m.py": "X = 0\r\n", "run": ("executable", "a"), "l": ("link", "run"), "NEWS": "1"}
OLD |= {".gitignore": "NEWS"}
NEW = OLD | {"pkg/m.py": "X = 'FIX'\r\n", "pkg/tests/test_m.py": "hidden", "NEWS": "2"}


def archive(files, top):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, value in files.items():
            kind, text = value if isinstance(value, tuple) else ("file", value)
            member = tarfile.TarInfo(top + name)
            member.mode = 0o755 if kind == "executable" else 0o644
            if kind == "link":
                member.type, member.linkname = tarfile.SYMTYPE, text
            else:
                member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


class Index(HTTPServer):
    def __init__(self, work):
        self.work, self.folder, self.links = work, work.root / "index", ""
        handler = partial(SimpleHTTPRequestHandler, directory=self.folder)
        super().__init__(("127.0.0.1", 0), handler)

    def publish(self, version, content, listed_hash=None):
        if isinstance(content, dict):
            content = archive(content, f"./pkg-{version}/")
        name = f"pkg-{version}.tar.gz"
        fragment = f"#sha256={listed_hash}" if listed_hash else ""
        self.links += f'<a href="../{name}{fragment}">{name}</a>'
        write(self.folder, {name: content, "pkg/index.html": self.links})
        return Release(version, sha256(content))

    def task_files(self, base, fixed, package="pkg", gold=("pkg",)):
        source = Releases(package, base, fixed, gold, ("pkg/tests",))
        return load_kind("release").task_files(self.work.study, source)


@pytest.fixture
def index(work, monkeypatch):
    with Index(work) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://me:hunter2@127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("ASSAY_CACHE", str(work.root / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_task_is_the_difference_between_two_releases(index, work):
    releases = index.publish("1", OLD | {"sub/.git/config": "x"}), index.publish("2", NEW)
    task_files = index.task_files(*releases)
    work.snapshot = task_files.snapshot
    write(work.repo, OLD)
    base = contents(work.repo)
    assert contents(work.stage()) == base
    assert work.applied(task_files.gold) == base | {"pkg/m.py": ("file", b"X = 'FIX'\r\n")}
    assert work.applied(task_files.tests) == base | {"pkg/tests/test_m.py": ("file", b"hidden")}
    assert b"FIX" not in sh(work.stage(), "git cat-file --batch-all-objects --batch")
    assert work.patch({"pkg/__pycache__/m.pyc": "litter"}) == b""
    sh(work.root, "rm -r index/* 'a study/.assay'")
    assert index.task_files(*releases) == task_files


@pytest.mark.parametrize("listed", [None, "0" * 64])
def test_wrong_hash_is_refused_whatever_the_index_says(index, listed):
    real, pinned = index.publish("1", OLD, listed), Release("1", "0" * 64)
    with pytest.raises(AssayError, match=f"pkg 1 has the sha256 {real.sha256}, not the one in"):
        index.task_files(pinned, pinned)
    assert not (downloads() / pinned.sha256).exists()


def test_download_that_changed_on_disk_is_refused(index, work):
    releases = index.publish("1", OLD), index.publish("2", NEW)
    index.task_files(*releases)
    sh(work.root, "rm -r 'a study/.assay'")
    write(downloads() / releases[0].sha256, {"source": "other"})
    with pytest.raises(AssayError, match="does not match its hash"):
        index.task_files(*releases)


def test_mistakes_are_named_without_the_indexs_password(index):
    old, new = index.publish("1", OLD), index.publish("2", NEW)
    with pytest.raises(AssayError, match=r"nothing at pkg/typo\.py differs between 1 and 2"):
        index.task_files(old, new, gold=("pkg/m.py", "pkg/typo.py"))
    missing = Release("3", "0" * 64)
    with pytest.raises(AssayError, match=r"no source release .* of pkg 3"):
        index.task_files(old, missing)
    with pytest.raises(AssayError, match="other 3 could not be fetched") as caught:
        index.task_files(old, missing, package="other")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "content",
    [b"no archive", archive({"../../escaped": "x"}, "p/"), archive({"loose": "x"}, "")],
    ids=["text", "escaping", "loose"],
)
def test_archive_that_is_no_source_release_is_refused(index, content):
    release = index.publish("1", content)
    with pytest.raises(AssayError, match="pkg 1 cannot be unpacked"):
        index.task_files(release, release)


def test_archive_writes_nothing_through_its_links(index, work):
    files = {"out": ("link", str(work.repo)), "out/escaped": "x"}
    index.task_files(index.publish("1", OLD | files), index.publish("2", NEW))
    assert contents(work.repo) == {}


def test_releases_come_from_a_mirror_that_only_pip_conf_names(index, work, monkeypatch):
    (work.root / "pip.conf").write_text(
        f"[global]\nindex-url = http://127.0.0.1:{index.server_port}/\n"
    )
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(work.root / "pip.conf"))
    assert b"FIX" in index.task_files(index.publish("1", OLD), index.publish("2", NEW)).gold
