"""A run with a call of unknown cost stays in every figure, between its bounds."""

from decimal import Decimal

import pytest
from msgspec.structs import replace

from assay.costs.usage import USAGE_RULES
from assay.messages.status import describe_spend
from assay.record.entries import Usage
from assay.record.imports import Run
from assay.record.reports import Report
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table
from assay.tables.next_study import propose
from assay.tables.output.cautions import cautions
from assay.tables.output.reading import read_table
from assay.tables.output.summary import describe_contrast
from assay.tables.output.writing import write_tables

DOLLAR = Usage(output_tokens=40_000)
ON_COST = {"first": "a", "second": "b", "measure": "cost"}


def pick(row, names):
    return tuple(row[name] for name in names.split())


@pytest.fixture
def cut_once(books):
    """Both cells pay $1 for t0 and $8 for t1. In a, t1 also has a cut call of $2 at most."""
    books.amend(price_tables={"double": {"scripted/m": {"output": 50}}})
    dollar = books.call(DOLLAR)
    for cell, extra in (("a", [books.call(None)]), ("b", [])):
        books.attempt(cell, "t0", dollar, report=Report(DOLLAR, Decimal(2)))
        books.attempt(cell, "t1", *[dollar] * 8, *extra)
    books.pass_all()
    return books


def test_cost_per_solve_counts_the_run_that_had_a_cut_call(cut_once):
    names = "cost_per_solve cost_per_solve_at_least cost_per_solve_at_most cost_per_run_at_most"
    for table in ("costs", "costs_by_phase"):
        found = [pick(row, names) for row in cut_once.table(table)]
        assert found == [(4.5, 4.5, 5.5, 5.5), (4.5, 4.5, 4.5, 4.5)]
    assert cut_once.table("costs")[0]["output_tokens"] == 9 * 40_000
    assert pick(cut_once.table("repriced_costs")[2], f"basis {names}") == ("double", 9, 9, 11, 11)


def test_ratio_keeps_every_task_on_every_basis(cut_once):
    names = "n_tasks ratio ratio_at_least ratio_at_most"
    found = {row["basis"]: pick(row, names) for row in cut_once.table("cost_ratios")}
    assert found == {
        "recorded": (2, 1, 1, pytest.approx(11 / 9)),
        "reported": (2, 1, 1, pytest.approx(12 / 10)),
        "double": (2, 1, 1, pytest.approx(22 / 18)),
    }


def test_next_study_is_budgeted_on_every_run(cut_once):
    record = cut_once.record
    assert "at $9 a task and repeat" in propose(record.plan.design, record, 1000)


def study_of(imported, costs, **analysis):
    """Each task's cost in a, its most in a, and its cost in b."""
    runs = [
        Run(f"t{n:02}", cell, score=1, cost_usd=usd and Decimal(usd))
        for n, (a, _, b) in enumerate(costs)
        for cell, usd in (("a", a), ("b", b))
    ]
    labels = {f"t{n:02}": {"half": "xy"[n % 2]} for n in range(len(costs))}
    found = Analysis(imported(runs, labels, contrasts=[ON_COST], analysis=analysis))
    most = {f"t{n:02}": usd and Decimal(usd) for n, (_, usd, _) in enumerate(costs)}
    found.paid = [
        replace(row, at_most_usd=most[row.task]) if row.cell == "a" else row for row in found.paid
    ]
    return found


def only_row(analysis, table):
    (row,) = build_table(analysis, table).to_dict("records")
    return row


@pytest.mark.parametrize(("hidden", "conclusion"), [(1, "better"), (9, "unresolved")])
def test_cell_costs_less_only_if_it_does_with_its_unknown_calls_at_their_worst(
    imported, hidden, conclusion
):
    analysis = study_of(imported, [(n, n + hidden, n + 4 + n % 2) for n in range(1, 13)])
    row = only_row(analysis, "contrasts")
    assert pick(row, "n_tasks difference conclusion") == (12, -4.5, conclusion)
    assert pick(row, "difference_at_least difference_at_most") == (-4.5, hidden - 4.5)
    assert row["ci_low"] < -4.5 and row["ci_high"] > hidden - 4.5
    ratio = only_row(analysis, "cost_ratios")
    assert ratio["ci_low"] < ratio["ratio"] < ratio["ratio_at_most"] < ratio["ci_high"]
    sentence = describe_contrast(row | {"label": ""})
    assert "calls of unknown cost put it between -4.50" in sentence


@pytest.mark.parametrize(("hidden", "conclusion"), [(1, "differs"), (9, "unresolved")])
def test_interaction_on_cost_holds_at_both_bounds(imported, hidden, conclusion):
    costs = [(n, n + hidden * (n % 2), n + 1 + 4 * (n % 2)) for n in range(1, 17)]
    split = ON_COST | {"label": "half", "value": "x"}
    row = only_row(study_of(imported, costs, interactions=[split]), "interactions")
    assert pick(row, "interaction conclusion") == (-4, conclusion)


def test_run_whose_cost_has_no_bound_leaves_only_a_one_sided_ratio(imported):
    analysis = study_of(imported, [*((1, 1, 2) for _ in range(11)), (None, None, 2)])
    assert only_row(analysis, "contrasts")["conclusion"] == "not_estimable"
    found = pick(only_row(analysis, "cost_ratios"), "n_tasks ratio ratio_at_least ratio_at_most")
    assert found == (12, None, pytest.approx(11 / 24), None)


def said_at_the_end(books):
    books.pass_all()
    write_tables(books.record, ["served_models", "reconciliation"])
    return cautions(books.folder.root / "results")


def test_two_snapshots_in_one_cell_are_flagged(books):
    names = {"a": ("m-2026-04-23", "m-2026-12-01"), "b": ("m", "m-2026-12-01")}
    for cell, served in names.items():
        for task, name in zip(("t0", "t1"), served, strict=True):
            books.attempt(cell, task, books.call(DOLLAR, served_model=name))
    assert said_at_the_end(books) == [
        "Cell a mixes snapshots of scripted/m: m-2026-04-23 in 1 run, and m-2026-12-01 in 1 run."
    ]


def test_providers_stated_cost_is_compared_with_the_plans(books):
    call = books.call(DOLLAR, usage_rules=USAGE_RULES)
    for cell, stated in (("a", 1.5), ("b", 1.001)):
        usage = call.usage | {"cost": stated, "is_byok": False}
        for task in ("t0", "t1"):
            books.attempt(cell, task, replace(call, usage=usage))
    (sentence,) = said_at_the_end(books)
    assert "cell a cost $3.00, where the plan's prices give $2.00" in sentence
    row = read_table(books.folder.root / "results", "reconciliation")[0]
    assert pick(row, "stated_calls stated_difference_share") == ("2", "0.5")
    assert pick(books.table("costs")[0], "cost_usd coverage cost_usd_at_most") == (2, 1, 3)
    assert "at most $1.00 more by the provider's own figures" in describe_spend(books.record, None)
