"""A small study on disk, driven as a user would drive it."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import yaml

from assay.record.store import Record
from assay.study.config.reader import Config

CHECKOUT = Path(__file__).parents[2]
IMAGE = "local/base:1"

FIX = "echo 42 > answer.txt"
"""A shell command that solves every task made here."""
GOLD = """\
diff --git a/answer.txt b/answer.txt
--- a/answer.txt
+++ b/answer.txt
@@ -1 +1 @@
-0
+42
"""
HIDDEN_TESTS = """\
diff --git a/tests/check.sh b/tests/check.sh
new file mode 100644
--- /dev/null
+++ b/tests/check.sh
@@ -0,0 +1,2 @@
+grep -qx 42 answer.txt || failure='<failure/>'
+echo "<testsuite><testcase classname='t' name='answer'>$failure</testcase></testsuite>" > "$1"
"""


def git(folder, *arguments):
    identity = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def shell_cell(script, **settings):
    return {"harness": "command", "command": ["sh", "-c", script], **settings}


class Folder:
    def __init__(self, root):
        self.root = root
        self.env = {}
        """Added to the environment of every command."""

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def make(self, tasks=1, **config):
        """Tasks t0, t1, ... on a git repository whose next commit is the fix.

        Unless `config` says otherwise it needs no sandbox: one scripted cell solves every task.
        """
        repo = self.root / "repo"
        self.write("repo/answer.txt", "0\n")
        git(repo, "init", "-q")
        git(repo, "add", ".")
        git(repo, "commit", "-qm", "Base")
        self.base = git(repo, "rev-parse", "HEAD")
        self.write("repo/answer.txt", "42\n")
        git(repo, "commit", "-qam", "The later fix")
        for number in range(tasks):
            self.add_task(f"t{number}")
        defaults = {
            "study": "s",
            "tasks": "tasks",
            "sandbox": ["none"],
            "environments": {"python": {"image": IMAGE, "host": True}},
            "scripted": {"right": {"solves": 1}, "wrong": {"solves": 0}},
            "cells": {"a": {"harness": "shell-loop", "model": "scripted/right"}},
        }
        self.write("config/config.yaml", yaml.safe_dump(defaults | config, sort_keys=False))
        return self

    def add_task(self, name, gold=GOLD, tests=HIDDEN_TESTS, **values):
        task = {"repo": "../../repo", "base": self.base, "test": "sh tests/check.sh {report}"}
        self.write(f"tasks/{name}/task.yaml", yaml.safe_dump(task | values))
        self.write(f"tasks/{name}/prompt.md", f"Put the answer in answer.txt. This is {name}.\n")
        self.write(f"tasks/{name}/gold.patch", gold)
        self.write(f"tasks/{name}/tests.patch", tests)

    def configure(self, **changes):
        config = yaml.safe_load((self.root / "config/config.yaml").read_text())
        self.write("config/config.yaml", yaml.safe_dump(config | changes, sort_keys=False))

    def program(self):
        return [Path(sys.executable).with_name("assay")]

    def start(self, *arguments):
        """`assay ...` in a process group of its own, with stderr joined to stdout."""
        return subprocess.Popen(
            [*self.program(), *arguments],
            cwd=self.root,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def assay(self, *arguments, fails=False):
        """What the command printed."""
        process = self.start(*arguments)
        output, _ = process.communicate(timeout=600)
        assert bool(process.returncode) == fails, output
        assert "Traceback" not in output, output
        return output

    def table(self, name):
        with (self.root / f"results/tables/{name}.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def record(self):
        return Record(Config(self.root).study)

    def files(self, name):
        """The bytes of every file under a folder."""
        paths = (path for path in (self.root / name).rglob("*") if path.is_file())
        return {str(path.relative_to(self.root)): path.read_bytes() for path in paths}
