"""A study of other people's tasks, opened and graded within the test's own process."""

import asyncio
import tempfile
from pathlib import Path

import yaml
from support.study import IMAGE
from tasks.workbench import sh, write

from assay.runs.declaration import declare
from assay.runs.machine import choose_sandbox
from assay.sandboxes import load_sandbox
from assay.study.config import Config
from assay.study.digests import Digests
from assay.tasks.grading import examine
from assay.tasks.patches import take_patch
from assay.tasks.qualification import qualify
from assay.tasks.suite import Suite
from assay.tasks.verdicts import Grader


def configure(folder, path, suite=None, **config):
    defaults = {
        "study": "s",
        "tasks": path if isinstance(path, dict) else str(path),
        "sandbox": "bubblewrap",
        "environments": {"python": {"image": IMAGE, "host": True}},
        "scripted": {"right": {"solves": 1}, "wrong": {"solves": 0}},
        "cells": {"a": {"harness": "shell-loop", "model": "scripted/right"}},
    }
    folder.write("config/config.yaml", yaml.safe_dump(defaults | config))
    if suite:
        folder.write("config/suite.yaml", yaml.safe_dump(suite))
    return folder


def declared(folder):
    return declare(Config(folder.root), Digests())


class Visitor:
    def __init__(self, folder, task):
        self.folder, self.task = folder, task
        self.declaration = found = declared(folder)
        sandbox, provisions = choose_sandbox(found, None)
        study = found.config.study
        self.suite = Suite(study, found.design, found.operations, load_sandbox(sandbox), provisions)
        self.bench = self.suite.bench(task)

    def qualify(self):
        tests = self.declaration.tests[self.task]
        self.expected = asyncio.run(qualify(self.bench, tests, asyncio.Event()))
        return self.expected

    def stage(self):
        workspace = Path(tempfile.mkdtemp(dir=self.folder.root.parent)) / "workspace"
        self.bench.material.snapshot.stage(workspace)
        return workspace

    def patch(self, edit):
        """A patch, or what an agent leaves by running a script or writing files."""
        if isinstance(edit, bytes):
            return edit
        workspace = self.stage()
        (sh if isinstance(edit, str) else write)(workspace, edit)
        return take_patch(self.bench.material.snapshot, workspace, workspace.parent)

    def examine(self, edit):
        return asyncio.run(examine(self.bench, self.patch(edit), asyncio.Event()))

    def grade(self, edit):
        grader = Grader(self.bench, self.expected)
        return asyncio.run(grader.grade(self.patch(edit), asyncio.Event()))

    def verdict(self, edit):
        return self.grade(edit).verdict
