"""A study of other people's tasks, opened and graded within the test's own process."""

import asyncio
import tempfile
from pathlib import Path

import yaml

from assay.grading.qualification import qualify
from assay.grading.runner import run_tests
from assay.grading.verdicts import Grader
from assay.lifecycle.declaration import declare
from assay.lifecycle.machine import choose_sandbox
from assay.sandboxes import load_sandbox
from assay.study.config.reader import Config
from assay.study.digests import Digests
from assay.tasks.suite import Suite
from assay.workspaces.patches import take_patch
from support.study import IMAGE
from support.workbench import sh, write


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
        sandbox, pinned_environments = choose_sandbox(found, None)
        study = found.config.study
        self.suite = Suite(
            study, found.design, found.operations, load_sandbox(sandbox), pinned_environments
        )
        self.prepared = self.suite.prepared(task)

    def qualify(self):
        tests = self.declaration.tests[self.task]
        self.expected = asyncio.run(qualify(self.prepared, tests, asyncio.Event()))
        return self.expected

    def stage(self):
        workspace = Path(tempfile.mkdtemp(dir=self.folder.root.parent)) / "workspace"
        self.prepared.task_files.snapshot.stage(workspace)
        return workspace

    def patch(self, edit):
        """A patch, or what an agent leaves by running a script or writing files."""
        if isinstance(edit, bytes):
            return edit
        workspace = self.stage()
        (sh if isinstance(edit, str) else write)(workspace, edit)
        return take_patch(self.prepared.task_files.snapshot, workspace, workspace.parent)

    def run_tests(self, edit):
        return asyncio.run(run_tests(self.prepared, self.patch(edit), asyncio.Event()))

    def grade(self, edit):
        grader = Grader(self.prepared, self.expected)
        return asyncio.run(grader.grade(self.patch(edit), asyncio.Event()))

    def verdict(self, edit):
        return self.grade(edit).verdict
