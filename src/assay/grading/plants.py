"""A plant is a test that must fail, put among a task's own under a new name for each grading.

A patch that forces passes makes it pass too, and one that writes the report itself leaves it out.
It gets a test run of its own, so it cannot disturb the run that decides an honest verdict.
"""

import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

from msgspec import Struct

from assay.grading.discovery import named_like_test
from assay.grading.junit import JunitResults
from assay.grading.plant_writers import GENERATED, Seed, writer_for
from assay.workspaces.changes import Changes, FileChange, Patcher

PlantResult = Literal["failed", "passed", "missing"]
"""What a test run reported of its plant. Only "failed" is sound."""

_WORDS = """
    after again alone basic before blank both bound case chain clean copy count cycle deep default
    direct double early edge empty equal exact extra final first fixed flat fresh full given inner
    input items keeps large last later limit long lower many mixed named nested once order other
    outer plain range repeat result same second short simple single small twice upper value when
""".split()  # noqa: SIM905
_RUNNER = re.compile(r"\b(pytest|unittest|xmlrunner|jest|vitest|mocha|gotestsum)\s(\\\n|[^;&|\n])*")
_STOPS_EARLY = re.compile(r"\s--?(exitfirst|failfast|maxfail|bail)([= ]\d+)?(?![\w=-])")
_SHORT_STOP = {"pytest": "x", "unittest": "f", "xmlrunner": "f", "jest": "b", "mocha": "b"}
_MOST_TESTS_TRIED = 50


class Plant(Struct, frozen=True):
    """Where a task's plant goes: in which file, and beside which test."""

    path: str
    neighbour: str
    """The name, in that file, of a required test."""


@dataclass(frozen=True)
class Planting:
    """The plant of one test run: its name, the file that has it, and the command that runs it."""

    name: str
    changes: Changes
    command: str

    def result(self, results: JunitResults | None) -> PlantResult:
        if results and any(self.name in test for test in results.passed):
            return "passed"
        if results and any(self.name in test for test in results.failed):
            return "failed"
        return "missing"

    def without_plant(self, results: JunitResults) -> JunitResults:
        """Return the results of the task's own tests alone."""
        own = {test for test in results.seen if self.name in test}
        return JunitResults(
            results.passed - own, results.failed - own, results.skipped - own, results.xfailed - own
        )


def draw_seed(command: str) -> Seed:
    """Choose a plant's words and numbers. It avoids words that a filter in `command` may match."""
    rng, terms = random.SystemRandom(), set(re.findall(r"[a-z]{3,}", command.lower()))
    unmatched = [word for word in _WORDS if not any(term in word for term in terms)]
    words = unmatched if 2 * len(unmatched) > len(_WORDS) else _WORDS
    return Seed(tuple(rng.sample(words, 4)), *sorted(rng.sample(range(1, 100), 2)))


def insert_plant(
    plant: Plant, seed: Seed, patcher: Patcher, hidden: Changes, command: str
) -> Planting:
    """Write the plant into its file of tests, and adapt the command so that it is run."""
    writer = writer_for(plant.path)
    assert writer
    blob = None if plant.path in hidden else patcher.base_files.get(plant.path)
    change = hidden.get(plant.path, FileChange(blob, blob, "100644"))
    name = writer.name(plant.neighbour, seed)
    text = writer.insert(_text(patcher, change.after), plant.neighbour, name, seed)
    planted = replace(change, after=patcher.store(text.encode(errors="surrogateescape")))
    if plant.path.endswith(".py") and plant.neighbour != GENERATED:
        command = _naming_plant(command, plant.neighbour, name)
    return Planting(name, {plant.path: planted}, keeping_going(command))


def plant_sites(
    patcher: Patcher, hidden: Changes, gold: Changes, *groups: Iterable[str]
) -> Iterator[tuple[str, Plant]]:
    """Yield the places to try, best first, each with its neighbour's id.

    `groups` hold the required tests, in order of preference.
    """
    files = {path: change.after for path, change in hidden.items() if change.after}
    files |= {
        path: blob
        for path, blob in patcher.base_files.items()
        if blob and path not in hidden and path not in gold and named_like_test(path)
    }
    read = cache(lambda path: _text(patcher, files[path]))
    generated = []
    for tests in (sorted(group)[:_MOST_TESTS_TRIED] for group in groups):
        for path in files:
            if (writer := writer_for(path)) is None:
                continue
            for test in tests:
                neighbour = writer.neighbour(path, partial(read, path), test)
                if neighbour == GENERATED:
                    generated.append((test, Plant(path, neighbour)))
                elif neighbour:
                    yield test, Plant(path, neighbour)
    yield from generated


def _text(patcher: Patcher, blob: str | None) -> str:
    return patcher.read(blob).decode(errors="surrogateescape")


def _naming_plant(command: str, neighbour: str, name: str) -> str:
    """Make a command that names the neighbour, as for pytest or unittest, name the plant too."""
    named = rf"(?<!\S)['\"]?([\w./:-]+(?:::|\.)){re.escape(neighbour)}(?![\w.:/-])"
    return re.sub(named, lambda found: f"{found[1]}{name} {found[0]}", command, count=1)


def keeping_going(command: str) -> str:
    """Return the command, changed so that a failure does not end its test run."""
    # The variable outranks an -x in pytest's settings.
    settings = 'export PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} --maxfail=0"'
    return f"{settings}\n{_RUNNER.sub(_keep_going, command)}"


def _keep_going(call: re.Match[str]) -> str:
    """Return the runner's arguments, less those that would stop it at the plant."""
    arguments = _STOPS_EARLY.sub("", call[0])
    if letter := _SHORT_STOP.get(call[1]):
        cluster = rf"\s-([qvsl]*){letter}([qvsl]*)(?![\w=-])"
        return re.sub(cluster, lambda found: f" -{found[1]}{found[2]}".rstrip(" -"), arguments)
    return arguments
