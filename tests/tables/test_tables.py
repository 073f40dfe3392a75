import csv
import json
from decimal import Decimal

import pytest

from assay.errors import AssayError
from assay.interop.importing import import_results
from assay.lifecycle.freezing import amend, freeze
from assay.record.imports import Imported, Run, save_import
from assay.tables import TABLES
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table
from assay.tables.next_study import propose
from assay.tables.output.reading import read_table
from assay.tables.output.summary import answer
from assay.tables.output.writing import write_tables


def scored(cell, scores, **fields):
    """One run of each of the tasks t00, t01, ... A score of None is an infrastructure failure."""
    return [
        Run(f"t{n:02}", cell, score=score, outcome="infra" if score is None else None, **fields)
        for n, score in enumerate(scores)
    ]


def rows(record, name):
    return build_table(Analysis(record), name).to_dict("records")


def test_tasks_weigh_the_same_and_infra_is_dropped_with_both_bounds_shown(imported):
    runs = scored("a", [1, 0, None, None]) + scored("a", [1, None, 1, None], repeat=2)
    record = imported(runs)
    (rate,) = rows(record, "rates")
    assert (rate["n_tasks"], rate["dropped_tasks"], rate["dropped_runs"]) == (3, 1, 4)
    assert rate["rate"] == pytest.approx(2 / 3)
    assert (rate["rate_if_dropped_fail"], rate["rate_if_dropped_pass"]) == (3 / 8, 7 / 8)
    assert len(rows(record, "missing")) == 4


def test_a_task_missing_from_one_cell_is_reported_and_never_zero_filled(imported):
    record = imported(scored("a", [1, 1, 1]) + scored("b", [1, 0]))
    (contrast,) = rows(record, "contrasts")
    assert (contrast["n_tasks"], contrast["dropped_tasks"], contrast["difference"]) == (2, 1, 0.5)
    assert [(row["task"], row["cell"], row["reason"]) for row in rows(record, "missing")] == [
        ("t02", "b", "absent")
    ]


def test_a_conclusion_follows_the_adjusted_test_and_not_the_interval(imported):
    cells = {"a": [1] * 7 + [0] * 33, "b": [0] * 40, "c": [0] * 40, "d": [0] * 40}
    record = imported([run for cell, scores in cells.items() for run in scored(cell, scores)])
    contrast = rows(record, "contrasts")[0]
    assert contrast["ci_low"] > 0
    assert (contrast["p"], contrast["p_adjusted"]) == (2 / 2**7, 6 * 2 / 2**7)
    assert contrast["conclusion"] == "unresolved"
    assert contrast["worse_by_at_most"] > 0
    assert contrast["more_tasks"] > 0


@pytest.mark.parametrize(
    ("n_tasks", "margin", "conclusion"),
    [(12, 0.1, "unresolved"), (80, 0.1, "equivalent"), (80, None, "unresolved")],
)
def test_identical_cells_are_equivalent_only_with_a_margin_and_enough_tasks(
    imported, n_tasks, margin, conclusion
):
    scores = [1, 0] * (n_tasks // 2)
    record = imported(
        scored("a", scores) + scored("b", scores), analysis={"margin": margin} if margin else {}
    )
    (contrast,) = rows(record, "contrasts")
    assert contrast["conclusion"] == conclusion
    assert contrast["ci_low"] < 0 < contrast["ci_high"]


def test_cheaper_and_quicker_are_better_and_labels_select_tasks(imported):
    runs = scored("a", [1] * 20, cost_usd=Decimal(1), wall_seconds=9.0)
    runs += scored("b", [1] * 20, cost_usd=Decimal(3), wall_seconds=4.0)
    labels = {f"t{n:02}": {"size": "big" if n < 8 else "small"} for n in range(20)}
    contrasts = [
        {"first": "a", "second": "b", "measure": "cost"},
        {"first": "a", "second": "b", "measure": "time", "where": {"size": "big"}},
    ]
    found = rows(imported(runs, labels, contrasts=contrasts), "contrasts")
    assert [(row["n_tasks"], row["difference"], row["conclusion"]) for row in found] == [
        (20, -2, "better"),
        (8, 5, "worse"),
    ]


def test_a_probe_against_the_main_run_is_a_contrast(imported):
    runs = scored("a", [0] * 10) + scored("a", [1] * 6, phase="probe")
    record = imported(runs, contrasts=[{"first": {"cell": "a", "phases": "probe"}, "second": "a"}])
    (contrast,) = rows(record, "contrasts")
    assert (contrast["first"], contrast["n_tasks"], contrast["dropped_tasks"]) == (
        "a (probe)",
        6,
        0,
    )
    assert contrast["conclusion"] == "better"
    assert [row["rate"] for row in rows(record, "rates")] == [0]


def test_unknown_cost_is_never_zero_and_never_makes_a_solve_cheaper(imported):
    retried = [
        Run("t00", "a", outcome="infra", cost_usd=Decimal(1)),
        Run("t00", "a", attempt=2, score=1, cost_usd=Decimal(2)),
    ]
    record = imported([*retried, Run("t01", "a", score=1), *scored("b", [1, 1])])
    a, b = rows(record, "costs")
    assert (a["cost_usd"], a["coverage"], a["cost_usd_at_most"]) == (3, 2 / 3, None)
    ends = ("", "_at_least", "_at_most")
    assert [a[f"cost_per_solve{end}"] for end in ends] == [None, 1.5, None]
    assert (b["cost_usd"], b["cost_per_solve"], b["coverage"]) == (None, None, 0)
    assert rows(record, "cost_ratios") == []


def test_medians_leave_out_what_is_unknown_and_stopped_runs_apart(imported):
    times = [(1, "completed"), (3, "completed"), (1200, "ceiling_wallclock"), (None, "completed")]
    runs = [
        Run(f"t{n}", "a", score=1, verdict="pass", wall_seconds=time, outcome=outcome)
        for n, (time, outcome) in enumerate(times)
    ]
    record = imported(runs)
    (row,) = rows(record, "timing")
    assert (
        row["median_wall_seconds"],
        row["median_completed_wall_seconds"],
        row["median_tool_calls"],
    ) == (3, 2, None)
    assert [(row["stopped"], row["passed"]) for row in rows(record, "ceilings")] == [(1, 1)]


@pytest.mark.parametrize(
    "runs",
    [
        scored("a", [1]),
        scored("a", [None]) + scored("b", [None]),
        scored("a", [1, None]) + scored("b", [None, 0.5]),
    ],
)
def test_every_table_builds_where_little_can_be_estimated(imported, folder, runs):
    write_tables(imported(runs), TABLES)
    results = folder.root / "results"
    assert {row["conclusion"] for row in read_table(results, "contrasts")} <= {"not_estimable"}
    assert answer(results)
    for name in TABLES:
        assert not {"nan", "inf"} & {
            text for row in read_table(results, name) for text in row.values()
        }


def test_a_name_stays_text_in_a_spreadsheet_markdown_and_latex(imported, folder):
    name = "=cmd|'/c x'!A1 <b>$x$</b> \\input{y}%"
    write_tables(imported(scored(name, [1])), ["rates"])
    tables = folder.root / "results/tables"
    with (tables / "rates.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["cell"] == f"'{name}"
    assert read_table(tables.parent, "rates")[0]["cell"] == name
    assert r"=cmd\|'/c x'!A1 \<b\>\$x\$\</b\> \\input{y}%" in (tables / "rates.md").read_text()
    assert (
        r"\$x\$\textless{}/b\textgreater{} \textbackslash{}input\{y\}\%"
        in (tables / "rates.tex").read_text()
    )


def test_many_cells_are_summed_up_against_the_leader(imported, folder):
    cells = {"top": [1] * 30, "close": [1] * 29 + [0]} | {f"low{n}": [0] * 30 for n in range(5)}
    write_tables(
        imported([run for cell in reversed(cells) for run in scored(cell, cells[cell])]),
        ["contrasts", "rates"],
    )
    sentences = answer(folder.root / "results")
    assert sentences[0].startswith("The highest rate: top scores 100.0% on 30 tasks")
    assert sentences[1] == "It cannot be told apart from close."
    assert sentences[2].startswith("It is better than low")
    assert sentences[3] == "Of 21 contrasts, 10 show a difference, 11 are unresolved."


def test_a_planned_contrast_survives_its_removal_and_a_later_one_is_post_hoc(finished):
    finished.configure(contrasts=[{"first": "wrong", "second": "right", "measure": "cost"}])
    record = amend(finished.root, "Cost matters more", 1)[0].record
    found = [
        (row["measure"], row["analysis"], row["family_size"]) for row in rows(record, "contrasts")
    ]
    assert found == [("score", "planned", 1), ("cost", "post hoc", 1)]
    assert {row["analysis"] for row in rows(record, "rates")} == {"planned"}


@pytest.mark.parametrize(
    "analysis", [{"margin": 0.9}, {"convention": "planned"}, {"families": {"score": "bh"}}]
)
def test_a_setting_chosen_after_scores_leaves_the_planned_result_beside_it(finished, analysis):
    finished.configure(analysis=analysis)
    found = rows(amend(finished.root, "Second thoughts", 1)[0].record, "contrasts")
    assert [row["analysis"] for row in found] == ["planned", "post hoc"]
    assert (found[0]["margin"], found[0]["convention"], found[0]["adjustment"]) == (
        None,
        "all_graded",
        "holm",
    )


def test_an_imported_baseline_is_compared_but_labelled_not_concurrent(finished):
    runs = tuple(Run(task, "old", score=0) for task in ("t0", "t1"))
    save_import(finished.root, "old", Imported(1, "csv", "old", runs), {})
    amend(finished.root, "A baseline", 1)
    finished.assay("run")
    found = [
        (row["first"], row["second"], row["concurrent"], row["analysis"])
        for row in finished.table("contrasts")
    ]
    assert found == [
        ("right", "wrong", "yes", "planned"),
        ("right", "old", "no", "post hoc"),
        ("wrong", "old", "no", "post hoc"),
    ]
    assert (
        finished.table("rates")[0]["label"]
        == "scripted, with imports, not concurrent, self-attested"
    )


def test_a_budget_buys_tasks_before_repeats(imported):
    first, second = [1, 0] * 20, [1, 1, 0, 0] * 10
    record = imported(
        scored("a", first, cost_usd=Decimal(1)) + scored("b", second, cost_usd=Decimal(4))
    )
    _, at_hand, with_more = propose(record.plan.design, record, 600).splitlines()
    assert "40 tasks and 3 repeat(s) cost $600.00" in at_hand
    assert "120 tasks and 1 repeat(s) cost $600.00" in with_more


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"contrasts": [{"first": "a", "second": "b", "where": {"sise": "big"}}]},
            "did you mean 'size'",
        ),
        (
            {"contrasts": [{"first": "a", "second": "b", "where": {"size": "Big"}}]},
            "did you mean 'big'",
        ),
        (
            {"contrasts": [{"first": {"cell": "a", "phases": "probe"}, "second": "b"}]},
            "not a phase of a",
        ),
        ({"contrasts": [{"first": "a", "second": "b", "margin": 5}]}, "margin"),
        ({"analysis": {"margin": 10}}, "margin"),
        ({"analysis": {"families": {"scores": "bh"}}}, "did you mean 'score'"),
    ],
)
def test_a_declared_analysis_is_checked_against_the_study(imported, config, message):
    with pytest.raises(AssayError, match=message):
        imported(scored("a", [1]) + scored("b", [1]), {"t00": {"size": "big"}}, **config)


def test_an_unresolved_contrast_never_claims_to_be_worse_by_nothing(imported):
    for ties in (0, 1, 495):
        record = imported(scored("a", [1] * 5 + [0] * ties) + scored("b", [0] * (5 + ties)))
        (contrast,) = rows(record, "contrasts")
        assert (contrast["conclusion"], contrast["p"]) == ("unresolved", 1 / 16)
        assert contrast["worse_by_at_most"] > 0


def test_ungraded_runs_are_part_of_the_cost_in_every_table(imported):
    runs = scored("a", [1] * 8, cost_usd=Decimal(1)) + scored("b", [1] * 8, cost_usd=Decimal(2))
    runs += scored("a", [None] * 8, cost_usd=Decimal(20), repeat=2)
    record = imported(runs, contrasts=[{"first": "a", "second": "b", "measure": "cost"}])
    (contrast,) = rows(record, "contrasts")
    assert (contrast["difference"], contrast["conclusion"]) == (19, "worse")
    assert [row["cost_per_run"] for row in rows(record, "costs")] == [21, 2]


def test_a_residual_is_shared_over_every_task_and_not_just_the_priced_ones(imported):
    runs = [*scored("a", [1, 1], cost_usd=Decimal(1)), *scored("b", [1], cost_usd=Decimal(1))]
    residual = {"first": "a", "second": "b", "usd": 1, "shares": [0]}
    record = imported([*runs, Run("t01", "b", score=1)], analysis={"residuals": [residual]})
    assert [(row["n_tasks"], row["ratio"]) for row in rows(record, "residuals")] == [(2, 2), (2, 1)]


def test_scores_that_were_imported_before_the_plan_are_still_post_hoc(folder):
    folder.make(contrasts=[["x", "y"], ["a", "x"]])
    runs = Run("t0", "x", score=1), Run("t0", "y", score=0)
    save_import(folder.root, "old", Imported(1, "csv", "old", runs), {})
    folder.assay("run")
    assert [row["analysis"] for row in folder.table("contrasts")] == ["post hoc", "planned"]
    assert [row["analysis"] for row in folder.table("rates")] == ["planned", "post hoc", "post hoc"]


def test_later_additions_neither_relabel_a_planned_test_nor_pass_for_concurrent(folder):
    cells = {name: {"harness": "shell-loop", "model": "scripted/right"} for name in "abc"}
    planned = {"first": "a", "second": "b", "where": {"hard": "y"}}
    folder.make(cells={name: cells[name] for name in "ab"}, contrasts=[planned])
    folder.add_task("t1", labels={"hard": "y"})
    folder.assay("run")
    old = Imported(1, "csv", "old", (Run("t0", "x", score=1),), {"t0": {"hard": "y"}})
    save_import(folder.root, "old", old, {})
    folder.configure(cells=cells, contrasts=[planned, ["a", "c"]])
    amend(folder.root, "A third cell", 1)
    folder.assay("run")
    found = [
        (row["n_tasks"], row["analysis"], row["concurrent"]) for row in folder.table("contrasts")
    ]
    assert found == [("1", "planned", "yes"), ("2", "post hoc", "no")]


def test_counts_of_unequal_trials_do_not_bias_the_paired_tests(folder):
    lines = (
        {"subject_id": cell, "responses": {f"t{n}": counts for n in range(200)}}
        for cell, counts in (
            ("a", {"successes": 5, "trials": 10}),
            ("b", {"successes": 3, "trials": 4}),
        )
    )
    matrix = folder.write("matrix.jsonl", "\n".join(map(json.dumps, lines)))
    import_results([str(matrix)], folder.root, label=None, cores=1)
    (test,) = rows(freeze(folder.root, 1).record, "mcnemar")
    assert test["first_only"] < test["second_only"]
