"""Reads which tests passed from a JUnit XML report. Nothing that a test prints is evidence."""

import codecs
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree
from xml.parsers import expat

MAX_TAG_BYTES = 16 << 20
MAX_NODES = 3_000_000
"""This counts elements and attributes."""
MAX_DEPTH = 1_000
_CHUNK_BYTES = 1 << 20

_SUITES = ("testsuites", "testsuite")
_FAILED = {"fail", "failed", "failure", "error"}
_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed", "pending", "todo"}
# XML forbids control characters, yet some runners copy them from a test's output.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Mocha writes the same characters as references, such as `&#x1B;`, which XML forbids too.
_FORBIDDEN_REFERENCE = re.compile(
    rb"&#(?:x0*(?:[0-8bcef]|1[0-9a-f]|d[89a-f][0-9a-f]{2}|fff[ef])"
    rb"|0*(?:[0-8]|1[124-9]|2[0-9]|3[01]));",
    re.IGNORECASE,
)
_NODE_FAILURES = re.compile(r" fail (\d{1,9}) ")


class BadReport(Exception):
    """The report cannot be read. The message continues a sentence that begins "the report"."""


class NotJunit(BadReport):
    """The report is XML of some other kind."""


@dataclass(frozen=True)
class JunitResults:
    """The outcome of each test, by its id: `classname::name`. No id has two outcomes."""

    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    xfailed: frozenset[str] = frozenset()
    """The skipped tests that ran and were expected to fail."""

    @property
    def seen(self) -> frozenset[str]:
        return self.passed | self.failed | self.skipped


def read_results(report: bytes) -> JunitResults | None:
    """Parse a report, or return None if it is not one."""
    try:
        return parse_report(report)
    except BadReport:
        return None


def parse_report(report: bytes) -> JunitResults:
    """Parse a report, or raise BadReport.

    It is read a piece at a time and with no tree, so that memory goes only to the tests' names.
    """
    collector, parser = _ResultCollector(), expat.ParserCreate("utf-8", intern=None)
    parser.StartElementHandler, parser.EndElementHandler = collector.start, collector.end
    parser.CommentHandler, parser.StartDoctypeDeclHandler = collector.comment, _refuse_doctype
    report = _FORBIDDEN_REFERENCE.sub(b"", report)
    pieces = (report[at : at + _CHUNK_BYTES] for at in range(0, len(report), _CHUNK_BYTES))
    fed = 0
    try:
        for text in codecs.iterdecode(pieces, "utf-8-sig", errors="replace"):
            data = _FORBIDDEN.sub("", text).encode()
            parser.Parse(data)
            fed += len(data)
            if fed - parser.CurrentByteIndex > MAX_TAG_BYTES:
                raise BadReport(f"has a tag longer than the limit of {MAX_TAG_BYTES >> 20} MB")
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise BadReport(f"is not XML: {error}") from None
    return collector.results()


def passed_tests(report: bytes) -> frozenset[str] | None:
    """Return the ids of the tests that passed, or None if this is no report."""
    results = read_results(report)
    return results.passed if results else None


def junit_id(name: str) -> str:
    """Turn pytest's `tests/test_a.py::Class::test[x]` into `tests.test_a.Class::test[x]`."""
    head, bracket, parameters = name.partition("[")
    file, *inner = head.split("::")
    if not inner:
        return name
    module = file.removeprefix("./").removesuffix(".py").replace("/", ".")
    return f"{'.'.join([module, *inner[:-1]])}::{inner[-1]}{bracket}{parameters}"


def foreign_id(name: str, owner: str) -> str:
    """Turn another tool's name for a test into an id that `junit_id` leaves as it is.

    A name with no class gets `owner`, and characters that XML forbids are dropped.
    """
    name = _FORBIDDEN.sub("", name)
    name = name if "::" in name.partition("[")[0] else f"{owner}::{name}"
    while (spelt := junit_id(name)) != name:
        name = spelt
    return name


def write_report(passed: Mapping[str, bool]) -> bytes:
    """Write results that came in another form as JUnit XML, the one form that the record holds."""
    root = ElementTree.Element("testsuite")
    for test in sorted(passed):
        owner, _, name = test.partition("::")
        case = ElementTree.SubElement(root, "testcase", classname=owner, name=name)
        if not passed[test]:
            ElementTree.SubElement(case, "failure")
    return ElementTree.tostring(root)


def _refuse_doctype(*_: object) -> None:
    raise BadReport("has a DOCTYPE, and no report needs entities")


@dataclass(slots=True)
class _Element:
    """An element of the report that is still open."""

    kind: Literal["suite", "case", "other"]
    name: str = ""
    """A suite's path, or a case's id."""
    failed: bool = False
    """True if it failed, or holds anything that did."""
    skip: str | None = None
    """The type of a case's skip."""


class _ResultCollector:
    """Gathers the tests' outcomes from expat's events, and enforces the limits on a report."""

    def __init__(self) -> None:
        self._passes: Counter[str] = Counter()
        self._failed: set[str] = set()
        self._skipped: set[str] = set()
        self._xfailed: set[str] = set()
        self._nodes = 0
        self._open: list[_Element] = []
        self._failures_shown = self._failures_stated = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._nodes += 1 + len(attributes)
        if self._nodes > MAX_NODES:
            raise BadReport(f"has more than {MAX_NODES:,} elements and attributes")
        if len(self._open) >= MAX_DEPTH:
            raise BadReport(f"is nested more than {MAX_DEPTH:,} deep")
        if not self._open and tag not in _SUITES:
            raise NotJunit("is not JUnit XML: it starts with no <testsuites> or <testsuite>")
        self._open.append(self._enter(tag, attributes) if self._open else _Element("suite", "test"))

    def end(self, tag: str) -> None:
        element = self._open.pop()
        if element.kind == "case":
            self._count(element)
        if element.failed and self._open:
            self._open[-1].failed = True
            self._failures_shown += 1

    def comment(self, text: str) -> None:
        """Note Node's count of failures, which alone shows a failed test whose subtests passed."""
        if stated := _NODE_FAILURES.fullmatch(text):
            self._failures_stated += int(stated[1])

    def results(self) -> JunitResults:
        # Tests that share a name are numbered, so that one cannot stand in for another.
        passed = frozenset(
            f"{name} #{number + 1}" if number else name
            for name in self._passes.keys() - self._failed
            for number in range(self._passes[name])
        )
        failed = frozenset(self._failed)
        if self._failures_stated > self._failures_shown:
            failed |= {"test::a parent of subtests"}
        skipped = frozenset(self._skipped) - passed - failed
        return JunitResults(passed, failed, skipped, skipped & self._xfailed)

    def _enter(self, tag: str, attributes: dict[str, str]) -> _Element:
        parent = self._open[-1]
        if parent.kind == "suite" and tag in _SUITES:
            return _Element("suite", f"{parent.name}.{attributes.get('name', '')}"[-300:])
        if parent.kind == "suite" and tag == "testcase":
            return _case(parent.name, attributes)
        if parent.kind == "suite" and tag in ("failure", "error"):
            return _Element("case", f"{parent.name}::the suite itself", failed=True)
        # A <flakyFailure> or <flakyError> is an early try of a test that passed in the end.
        if parent.kind == "case" and tag in ("failure", "error"):
            parent.failed = True
        elif parent.kind == "case" and tag == "skipped":
            parent.skip = attributes.get("type", "").lower()
        return _Element("other")

    def _count(self, case: _Element) -> None:
        """Count a case. A pass after a failure of the same id is a retry; a skip undoes nothing."""
        if case.skip == "todo":  # Node reports its failure, and does not count it
            case.failed = False
        if case.failed:
            self._failed.add(case.name)
        elif case.skip is None:
            self._passes[case.name] += 1
            self._failed.discard(case.name)
        else:
            self._skipped.add(case.name)
            if case.skip.endswith("xfail"):
                self._xfailed.add(case.name)


def _case(suites: str, attributes: dict[str, str]) -> _Element:
    owner = attributes.get("classname", "")
    # Node calls every class "test": only the suites around a test tell it from another.
    name = f"{suites if owner == 'test' else owner}::{attributes.get('name', '')}"
    states = {attributes.get(word, "").lower() for word in ("status", "result")}
    return _Element("case", name, bool(states & _FAILED), "" if states & _NOT_RUN else None)
