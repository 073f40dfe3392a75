import tracemalloc

import pytest
from support.study import GOLD
from support.visitors import Visitor, declared

from assay.errors import AssayError
from assay.study import digests

CHECK = "! touch {hidden}/new && cmp {hidden}/wanted.txt answer.txt && sh tests/check.sh {report}"


def with_data(folder, sandbox="bubblewrap", **config):
    folder.make(sandbox=[sandbox], **config).add_task("t0", test=CHECK)
    folder.write("tasks/t0/hidden/wanted.txt", "42\n")
    return folder


def test_grader_reads_the_data_and_cannot_write_it(folder, sandbox):
    task = Visitor(with_data(folder, sandbox), "t0")
    assert task.run_tests(GOLD.encode()).passed and not task.run_tests(b"").passed
    assert task.prepared.runtime_env.hidden.count(folder.root / "tasks/t0/hidden") == 1
    assert not list(task.stage().rglob("wanted.txt"))


def test_changed_data_is_refused_before_and_after_a_grading(folder, bubblewrap):
    task = Visitor(with_data(folder), "t0")
    folder.write("tasks/t0/hidden/more.txt", "")
    with pytest.raises(AssayError, match="t0/hidden has changed since the plan"):
        task.run_tests(GOLD.encode())
    with pytest.raises(AssayError, match="t0/hidden has changed since the plan"):
        task.suite.prepared("t0")
    assert Visitor(folder, "t0").prepared.command != task.prepared.command  # so it qualifies again


def test_large_data_is_never_held_nor_read_again_for_a_grading(folder, bubblewrap, monkeypatch):
    with_data(folder)
    with folder.write("tasks/t0/hidden/large", "").open("wb") as file:
        file.truncate(64 << 20)
    read, digest_file = [], digests.digest_file
    monkeypatch.setattr(digests, "SETTLED_NS", -1)
    declared(folder)  # for its imports
    monkeypatch.setattr(
        digests, "digest_file", lambda path, prefix: read.append(path) or digest_file(path, prefix)
    )
    tracemalloc.start()
    task = Visitor(folder, "t0")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32 << 20 and "large" in {path.name for path in read}
    read.clear()
    task.prepared = task.suite.prepared("t0")
    assert task.run_tests(GOLD.encode()).passed and not read


def test_folder_is_data_only_if_the_command_names_it(folder):
    folder.make().write("tasks/t0/hidden/notes.txt", "")
    assert "hidden" not in declared(folder).design.tasks["t0"].files
    folder.add_task("t1", test=CHECK)
    with pytest.raises(AssayError, match=r"t1/task.yaml:\d+: test: .*hidden cannot be read"):
        declared(folder)
