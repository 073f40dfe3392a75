import fnmatch

import pytest

from assay.study import pins
from assay.study.pins import pinned_files, unaccounted_files

PINS = ("execution", "grading", "analysis")


@pytest.mark.parametrize(
    ("file", "moved"),
    [
        ("stats/sign_flip.py", "analysis"),
        ("tables/definitions/rates.py", "analysis"),
        ("study/analysis.py", "analysis"),
        ("costs/billing.py", "analysis"),
        ("execution/grade_block.py", "grading"),
        ("grading/junit.py", "grading"),
        ("tasks/evidence/metric.py", "grading"),
        ("execution/attempt.py", "execution"),
        ("gateway/server.py", "execution"),
        ("harnesses/shell_loop/harness.py", "execution"),
        ("workspaces/patches.py", "execution grading"),  # takes a patch, and applies one
        ("costs/prices.py", "execution analysis"),  # caps a run, and prices it
        ("record/facts.py", "execution analysis"),  # says what is left to run, and what counts
        ("study/design.py", "execution analysis"),
        ("study/plan.py", "execution grading analysis"),
        ("bundles/rendering.py", "analysis"),
        ("common/files.py", "execution grading analysis"),  # hashes
        ("lifecycle/status.py", ""),
        ("record/anchors/witness.py", ""),
        ("cli/__init__.py", ""),
    ],
)
def test_a_file_moves_the_pins_of_what_it_can_affect_and_no_other(file, moved):
    assert file in pins._sources()
    assert [pin for pin in PINS if file in pinned_files(pin)] == moved.split()


def test_every_source_file_is_pinned_or_exempt_by_name(monkeypatch):
    assert unaccounted_files() == []
    sources = [*pins._sources(), "new.py", "new/module.py", "tables/new.py"]
    monkeypatch.setattr(pins, "_sources", lambda: sources)
    assert unaccounted_files() == ["new.py", "new/module.py"]


def test_no_pin_names_a_file_that_has_gone():
    """A file that is moved would otherwise change pins, or leave one, unnoticed."""
    named = " ".join([*pins._COVERS.values(), *pins._LEAVES.values(), pins._OUTSIDE]).split()
    gone = {name for name in named if not fnmatch.filter(pins._sources(), name)}
    assert gone <= {"shipped/*"}  # which only a wheel has
