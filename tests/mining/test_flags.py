import pytest
from support.history import Repository

from assay.mining.flags import PromptChecker
from assay.workspaces.snapshot import Snapshot
from assay.workspaces.task_files import TaskFiles

GOLD = '''\
def total(items, with_tax=False):
    """Adds everything together."""
    amount = _sum_of_cents(items) / 100
    return amount * (1 + RATE) if with_tax else amount
'''
TESTS = '''\
from shop import total
from rounding import nearest

def test_total():
    """Adds everything together."""
    amount = total([100], with_tax=True)
    assert amount == nearest(1.2)
'''


@pytest.fixture(scope="module")
def inspection(tmp_path_factory):
    repo = Repository(tmp_path_factory.mktemp("flags") / "tree")
    base = repo.commit(
        "Start", {"shop.py": "RATE = 0.2\ndef total(items):\n    return sum(items)\n"}
    )
    files = {"shop.py": f"RATE = 0.2\n{GOLD}", "rounding.py": "nearest = round\n"}
    repo.commit("Tax", files | {"tests/test_shop.py": TESTS, "NEWS.md": "Use `total(x, True)`."})
    parts = repo.split_last()
    repo.git("reset", "-q", "--hard", base)
    return PromptChecker(TaskFiles(Snapshot(repo.root.parent), parts.gold, parts.tests))


def test_names_that_only_the_fix_and_the_tests_know_are_untold(inspection):
    assert inspection.untold("Add tax.") == ["nearest", "rounding", "with_tax"]
    assert inspection.untold("Add `with_tax`, and rounding.nearest.") == []


@pytest.mark.parametrize(
    ("prompt", "leaks"),
    [
        ("Give `total(items, with_tax=False)` an option. It adds everything together.", False),
        ("So `total([100], with_tax=True)` is 1.2. Use `total(x, True)`.", False),
        ("It now does `return sum(items)`, which ignores RATE.", False),
        ("Return amount*(1+RATE) when asked.", True),
        ("Multiply by `1 + RATE`.", True),
        ("Add a helper, _sum_of_cents.", True),
        ("As in https://example.org/shop/pull/3", True),
        ("@@ -1,2 +1,4 @@", True),
    ],
)
def test_a_prompt_leaks_if_it_has_more_of_the_fix_than_its_interface(inspection, prompt, leaks):
    assert bool(inspection.leaks(prompt)) == leaks
