"""Decides what of a patch is graded: all of it but what it does to the tests, or to how they run.

So an edit to a test, honest or not, does not move a verdict. Code under test can still tamper with
the runner that imports it: a plant is there to expose that.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath

from assay.grading.discovery import Discovery, folders_of, named_like_test
from assay.grading.inline_tests import SplitFile, split
from assay.grading.runner_settings import (
    MALFORMED,
    UNREADABLE,
    SettingsFormat,
    is_too_large,
    npm_test_scripts,
    settings_format,
)
from assay.workspaces.changes import Changes, FileChange, Patcher
from assay.workspaces.references import (
    LONGEST_CHAIN,
    MAX_SCANNED_BYTES,
    can_refer,
    is_named,
    language_of,
    names_in,
)

_CONTROL = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(jest|vitest)\.config\.\w+|\.mocharc\.\w+)$"
    r"|(^|/)((site|user)customize(\.pyc?$|/)|__pycache__/|\.config/nextest\.toml$)"
    r"|(^|/)((jest|vitest)\.(setup|workspace)\.\w+|setupTests\.\w+|\.npmrc|node\.config\.json)$"
    r"|(^|/)(node_modules|site-packages|\.venv|__snapshots__|__mocks__|testdata)/"
    r"|\.(test|spec)\.\w+\.snap(shot)?$|\.(dist|egg)-info/entry_points\.txt$"
)
"""Files that a runner loads by their names alone."""
_SHADOWS_RUNNER = re.compile(
    r"(src/)?(_?pytest|pluggy|iniconfig|unittest|xml)(/__init__|/__main__)?\.pyc?"
)
_REPORT = re.compile(rb"[\s\S]{0,1000}?<testsuites?[\s>]")
_NEVER_IMPORTED = re.compile(r"_test\.go$|^tests?\.\w+$")
"""Go keeps the first for tests. The second's name is too common a word to be a reference."""
_SCRIPT = re.compile(
    r"(?:^\s*(?:\w+=\S*\s+)*|\b(?:(?:ba)?sh|python[\d.]*|node|ruby|perl)\s+(?:-\w\s+)*)"
    r"(?=[\"']?(?:\./)?([\w./-]+))"
)
_STEP_END = re.compile(r"[;&|]|(?<!\\)\n")
_BUILDS = re.compile(r"build|compile|configure|generate|(\b|_|code|re|auto)gen(\b|_)|\bsetup\.py")
_TESTS = re.compile(r"test|jest|mocha|spec\b")
_HANDLES_FILES = re.compile(r"\s*(cp|mv|cat|rm|mkdir|find)\s")
_LINK = "120000"
_SCRIPTING = ("python", "javascript")

_Names = dict[str, set[str]]
"""The names that some files refer to, by the language of those files."""


class Protection:
    """Filters patches to one task. `required` holds the ids of its required tests."""

    def __init__(
        self,
        patcher: Patcher,
        hidden: Changes,
        gold: Changes,
        command: str,
        required: Collection[str] = (),
    ) -> None:
        self._patcher = patcher
        self._hidden = hidden
        self._gold = gold
        command = f"{command}\n{self._npm_commands(command)}"
        self._scripts = set(_runner_scripts(command))
        self._tests = Discovery(patcher, hidden, gold, command, required)

    def honoured(self, patch: Changes) -> Changes:
        """Return the changes to grade, which are to be laid over the hidden tests.

        A file that the hidden tests change is among them only if it now holds those changes too.
        """
        read = (change for path, change in patch.items() if _may_be_read(path))
        self._patcher.preload(blob for each in read for blob in (each.before, each.after))
        graded = {path: self._graded(path, change) for path, change in patch.items()}
        kept = {path: change for path, change in graded.items() if change}
        for path in self._own_tests(kept):
            del kept[path]
        kept |= self._moved_modules(patch)
        # No file or link may take the place of a folder of tests, nor a folder that of a test.
        restored = {path for path in patch.keys() - kept.keys() if patch[path].before}
        shared = {path for path in kept if kept[path].after and not patch[path].after}
        fixed = restored | shared | self._hidden.keys()
        folders = folders_of(fixed)
        return {
            path: change
            for path, change in kept.items()
            if not (change.after and path in folders) and fixed.isdisjoint(folders_of([path]))
        }

    def _graded(self, path: str, change: FileChange) -> FileChange | None:
        """Return what is graded of the change to one file, or None if it is left out."""
        gold, hidden = self._gold.get(path), self._hidden.get(path)
        if hidden and not (hidden.before and hidden.after):
            return None
        if self._controls_tests(path, change):
            is_needed = gold and not hidden and not self._is_test(path, gold)
            return change if is_needed else None
        if settings := settings_format(path):
            return self._with_runner_settings(path, change, settings)
        if change.before and self._is_only_a_test(path, change.before):
            return None
        if hidden or path.endswith(".rs") or self._tests.was_collected(path):
            return self._with_inline_tests(path, change)
        return change

    def _controls_tests(self, path: str, change: FileChange) -> bool:
        """Return whether the file belongs to the tests or to their runner."""
        if _CONTROL.search(path) or self._tests.among_tests(path):
            return True
        if path in self._scripts:
            return True
        if change.before:
            return False
        # A command that gathers its reports from the workspace would take an old one for its own.
        is_report = path.endswith(".xml") and _REPORT.match(self._patcher.read(change.after))
        return bool(is_report or _SHADOWS_RUNNER.fullmatch(path))

    def _is_test(self, path: str, change: FileChange) -> bool:
        return self._tests.is_test(path, change.after or change.before)

    def _is_only_a_test(self, path: str, blob: str) -> bool:
        """Return whether a base's file that lies among source is a test and nothing else."""
        language = language_of(path)
        if self._tests.is_test(path, blob):
            is_fixed = path in self._gold and path not in self._hidden
            return not (is_fixed and language in ("python", "rust"))
        # A helper may define this file's tests, so it counts as source only if source uses it.
        if language not in ("javascript", "java") or path in self._gold:
            return False
        return named_like_test(path) and not _is_imported(path, self._names_in_base)

    def _own_tests(self, kept: Changes) -> set[str]:
        """Return the new tests and scratch scripts that the runner would load and no fix needs."""
        new = {path for path, change in kept.items() if not change.before}
        own = {path for path in new if self._may_be_own_test(path, kept[path])}
        if not own:
            return own
        # One scratch script may run another, so a new script counts only once other code names it.
        scripts = {path for path in new - self._gold.keys() if language_of(path) in _SCRIPTING}
        unnamed = own | scripts
        files = {path: kept[path].after for path in kept.keys() - unnamed}
        names = self._names_in(files | {path: each.after for path, each in self._hidden.items()})
        for path in (path for path in kept if not kept[path].after):
            names[language_of(path)].add(PurePosixPath(path).stem)  # It may have become a package.
        for _ in range(LONGEST_CHAIN):
            if not (named := {path for path in unnamed if _is_imported(path, names)}):
                break
            unnamed -= named
            names = self._names_in({path: kept[path].after for path in named})
        return own & unnamed

    def _may_be_own_test(self, path: str, change: FileChange) -> bool:
        if path in self._gold:
            return self._is_test(path, self._gold[path])
        return self._tests.would_collect(path) or self._is_test(path, change)

    def _with_runner_settings(
        self, path: str, change: FileChange, settings: SettingsFormat
    ) -> FileChange | None:
        """Return the change to a settings file, with the task's own settings for its runner.

        The rest of the file, such as its dependencies or exports, may be part of the fix.
        """
        hidden, gold, read = self._hidden.get(path), self._gold.get(path), self._patcher.read
        content = read(change.after)
        if is_too_large(path, content):
            return None
        if change.mode == _LINK:
            return change if gold and gold.mode == _LINK and not hidden else None
        tasks = read(hidden.after if hidden else change.before)
        if hidden:
            content = self._patcher.merge(content, read(change.before), tasks, "theirs")
        try:
            source = tasks.decode("utf-8-sig")
            golds = read(gold.after).decode("utf-8-sig") if gold and not hidden else source
            if settings.section(golds) != settings.section(source):
                return change
            text = content.decode("utf-8-sig")
            restored = settings.restored(text, source)
        except MALFORMED:
            return None if hidden else change  # A file that the runner cannot read is a real fault.
        except UNREADABLE:
            return change if gold and not hidden and change.after == gold.after else None
        if restored is None:
            return None
        return change if restored == text and not hidden else self._with_content(change, restored)

    def _with_inline_tests(self, path: str, change: FileChange) -> FileChange | None:
        """Return the patch's code with the task's tests, for a file that may hold both."""
        hidden, gold = self._hidden.get(path), self._gold.get(path)
        # Any Rust module may hold tests. One that holds none is a helper, if hidden tests edit it.
        is_rust = path.endswith(".rs") and (not hidden or self._parts(path, hidden.after).tests)
        is_source = is_rust or gold or _is_imported(path, self._names_in_gold)
        if not is_source and (hidden or not path.endswith(".py")):
            return None
        if not self._can_split(change):
            return change if is_source and not hidden else None
        base = self._parts(path, change.before)
        if gold and not hidden and self._parts(path, gold.after).tests != base.tests:
            return change  # A fix has to change these tests, and the task has no others for it.
        return self._with_tasks_tests(path, change, base, hidden)

    def _can_split(self, change: FileChange) -> bool:
        is_plain = change.after is not None and change.mode != _LINK
        return is_plain and len(self._patcher.read(change.after)) <= MAX_SCANNED_BYTES

    def _with_tasks_tests(
        self, path: str, change: FileChange, base: SplitFile, hidden: FileChange | None
    ) -> FileChange:
        """Return the change with the task's tests in place of the patch's.

        `base` and `hidden` are of the file in which the task keeps this one's tests.
        """
        own = self._parts(path, change.after)
        task = self._parts(path, hidden.after) if hidden else base
        if task.code.split() != base.code.split():
            # The hidden tests also change what is not recognised as a test, such as an import.
            ours, old, theirs = (_encode(f"{each.code.rstrip()}\n") for each in (own, base, task))
            own = self._split(path, self._patcher.merge(ours, old, theirs, "union"))
        elif own.tests == task.tests and not hidden:
            return change
        return self._with_content(change, own.with_tests(task.tests))

    def _moved_modules(self, patch: Changes) -> Changes:
        """Move a Rust module's tests with it, from `a.rs` to `a/mod.rs` or back."""
        moved: Changes = {}
        for old, gone in patch.items():
            if gone.after or not old.endswith(".rs") or self._controls_tests(old, gone):
                continue
            is_folder = old.endswith("/mod.rs")
            new = f"{old.removesuffix('/mod.rs')}.rs" if is_folder else f"{old[:-3]}/mod.rs"
            change = patch.get(new)
            if not change or change.before or new in self._hidden or not self._can_split(change):
                continue
            if not named_like_test(old) and not named_like_test(new):
                base = self._parts(old, gone.before)
                moved |= {
                    old: gone,
                    new: self._with_tasks_tests(new, change, base, self._hidden.get(old)),
                }
        return moved

    @cached_property
    def _names_in_gold(self) -> _Names:
        """What the gold's source files refer to."""
        return self._names_in(
            {
                path: change.after
                for path, change in self._gold.items()
                if not self._controls_tests(path, change) and not self._is_test(path, change)
            }
        )

    @cached_property
    def _names_in_base(self) -> _Names:
        """What the base's source files refer to."""
        return self._names_in(
            {
                path: blob
                for path, blob in self._patcher.base_files.items()
                if not named_like_test(path) and not self._tests.among_tests(path)
            }
        )

    def _names_in(self, files: dict[str, str | None]) -> _Names:
        files = {path: blob for path, blob in files.items() if can_refer(path)}
        self._patcher.preload(files.values())
        names: _Names = defaultdict(set)
        for path, blob in files.items():
            found = names_in(path, self._patcher.read(blob), bare=True)
            # A build file names the C that it compiles, and a package.json its entry points.
            for_build = "javascript" if path.endswith(".json") else "other"
            names[language_of(path) or for_build] |= found
        return names

    def _parts(self, path: str, blob: str | None) -> SplitFile:
        return self._split(path, self._patcher.read(blob))

    def _split(self, path: str, content: bytes) -> SplitFile:
        reported = self._tests.reported_from(path) if path.endswith(".py") else ()
        return split(path, content.decode(errors="surrogateescape"), reported)

    def _with_content(self, change: FileChange, text: str) -> FileChange:
        mode = change.mode if change.after else "100644"
        return replace(change, after=self._patcher.store(_encode(text)), mode=mode)

    def _npm_commands(self, command: str) -> str:
        """Return the scripts that `npm test` runs in its turn, if the command uses npm."""
        if not re.search(r"\b(npm|yarn|pnpm)\b", command):
            return ""
        text = self._patcher.read(self._patcher.base_files.get("package.json"))
        try:
            return "\n".join(map(str, npm_test_scripts(text.decode("utf-8-sig")).values()))
        except UNREADABLE:
            return ""


def describe_omissions(patch: Changes, honoured: Changes) -> str:
    """Return lines for the test log that say what of the patch is not graded as written."""
    return "".join(
        f"assay: kept the change to {path!r}, with the task's own tests and test settings\n"
        if path in honoured
        else f"assay: left out the change to {path!r}, which belongs to the tests\n"
        for path in patch
        if honoured.get(path) != patch[path]
    )


def _runner_scripts(command: str) -> Iterator[str]:
    """Yield the scripts that a command runs, but for those that only build before the tests."""
    tests_follow = False
    for step in reversed(_STEP_END.split(command)):
        tests = bool(_TESTS.search(step)) and not _HANDLES_FILES.match(step)
        if tests or "{report}" in step or not (tests_follow and _BUILDS.search(step)):
            yield from _SCRIPT.findall(step)
        tests_follow |= tests


def _may_be_read(path: str) -> bool:
    return can_refer(path) or path.endswith((".xml", ".ini"))


def _is_imported(path: str, names: _Names) -> bool:
    return not _NEVER_IMPORTED.search(path) and is_named(path, names.get(language_of(path), set()))


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
