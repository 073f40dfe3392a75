"""Lists every change that a release has made on purpose to the tables of the same record.

A bundle of an earlier revision may differ from this Assay's results only as declared here. So
declare the least that is true: what a declaration covers, `assay verify` can no longer refuse.
The first change after a release raises `ANALYSIS_REVISION`, and takes that number.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from assay.record.configurations import superseded_attempts
from assay.record.store import Record
from assay.tables.output.agreement import agree

Row = dict[str, str]
"""A row of a CSV file, by column."""

ROWS = "whole rows"
"""As `changes`, it says that the rows for which `where` holds may come, go or change."""


class StudyTraits:
    """The features of a record that decide whether a revision can affect its tables."""

    def __init__(self, record: Record) -> None:
        self._record = record

    @cached_property
    def amended_after_runs(self) -> bool:
        return any(each.started for each in self._record.state.amendments)

    @cached_property
    def voided_unscored_runs(self) -> bool:
        return any(each.voided and not each.grade for each in self._record.state.runs())

    @cached_property
    def rerun_cells(self) -> set[str]:
        """The cells that have runs which were made again under other conditions."""
        return {each.start.key.cell for each in superseded_attempts(self._record)}

    @cached_property
    def recounted_cells(self) -> set[str]:
        """Those cells, and the cells that have a run whose cost is not wholly known."""
        own = (
            each.start.key.cell
            for each in self._record.state.runs()
            if each.finish and (each.finish.spend.unknown_calls or each.finish.elsewhere)
        )
        imported = (run for each in self._record.imports for run in each.runs)
        return {*self.rerun_cells, *own, *(run.cell for run in imported if run.cost_usd is None)}

    @cached_property
    def cost_families(self) -> set[str]:
        """The families of tests in which some plan has a test of cost."""
        found: set[str] = set()
        for design in (plan.design for plan in self._record.plan_history):
            for contrast in design.contrasts():
                found.update(contrast.families if contrast.measure == "cost" else ())
            for each in design.analysis.interactions:
                found.update(each.families if each.contrast.measure == "cost" else ())
        return found


@dataclass(frozen=True)
class RowPair:
    """One row, as the bundle has it and as this Assay makes it."""

    study: StudyTraits
    theirs: Row
    ours: Row


@dataclass(frozen=True)
class Revision:
    """One declared change. In its lists of columns and files, spaces separate the names."""

    number: int
    summary: str
    """A sentence that tells a reader what is different now."""
    tables: tuple[str, ...] = ()
    """The files that it affects, such as `costs` or `provenance`. If empty, it affects all."""
    changes: str = ""
    """The columns that are now worked out in another way."""
    where: Callable[[RowPair], object] = lambda case: True
    """Tells whether the change can affect a row."""
    adds: str = ""
    drops: str = ""
    """The columns that have come, and those that have gone."""
    new_files: str = ""
    old_files: str = ""
    """The tables and pictures that have come, and those that have gone."""

    def covers(self, name: str) -> bool:
        return not self.tables or PurePosixPath(name).stem in self.tables

    def adds_file(self, name: str) -> bool:
        return PurePosixPath(name).stem in self.new_files.split()

    def drops_file(self, name: str) -> bool:
        return PurePosixPath(name).stem in self.old_files.split()


def _only_in_being_mixed(case: RowPair) -> bool:
    theirs, ours = (
        [label for label in row["label"].split(", ") if label != "mixed configurations"]
        for row in (case.theirs, case.ours)
    )
    return theirs == ours and case.study.amended_after_runs


def _is_recounted(case: RowPair) -> bool:
    return case.ours["coverage"] != "1" or case.ours["cell"] in case.study.rerun_cells


def _lacks_some_usage(case: RowPair) -> bool:
    return case.ours.get("usage_coverage", "1") != "1" or case.ours.get("unknown_calls", "0") != "0"


def _names_recounted_costs(case: RowPair) -> bool:
    about = " ".join(case.ours.get(column, "") for column in ("first", "second", "test", "about"))
    return any(
        re.search(rf"(?<!\w){re.escape(it)}(?!\w)", about) for it in case.study.recounted_cells
    )


def _rests_on_partial_costs(case: RowPair) -> bool:
    """A harness may have reported the cost of only some runs."""
    return _names_recounted_costs(case) or case.ours["basis"] == "reported"


def _tests_recounted_costs(case: RowPair) -> bool:
    return case.ours["measure"] == "cost" and _names_recounted_costs(case)


def _shares_a_family_with_recounted_costs(case: RowPair) -> bool:
    return bool(case.study.recounted_cells) and case.ours["family"] in case.study.cost_families


def _corrects_recounted_costs(case: RowPair) -> bool:
    if case.ours["table"] == "costs":
        return _names_recounted_costs(case)
    in_family = any(f"family {each}" in case.ours["about"] for each in case.study.cost_families)
    return in_family and bool(case.study.recounted_cells)


def _was_post_hoc_for_an_unscored_run(case: RowPair) -> bool:
    return case.study.voided_unscored_runs and case.theirs["analysis"] == "post hoc"


def _states_the_analysis_label(case: RowPair) -> bool:
    about_it = "analysis" in (case.ours.get("topic"), case.ours.get("figure"))
    return case.study.voided_unscored_runs and about_it


def _is_no_correction(case: RowPair) -> bool:
    row = case.ours
    return row["cause"] == "analysis code" and agree(row["original"], row["current"])


_CONFIGURATIONS = "A run's configuration is now its own, and is held against the plan in force."
_COSTS = "Costs now count every run of a cell's set-up, with bounds where a call is unknown."
_UNSCORED_RERUNS = "To buy an unscored run again no longer makes the analysis post hoc."
_ANSWERS = "More is now shown of what a provider's answers say."
_COST_TABLES = ("costs", "costs_by_phase", "repriced_costs")
_TOKENS = """uncached_input_tokens cache_read_tokens cache_write_tokens cache_write_1h_tokens
    output_tokens"""
_TESTED = ("contrasts", "interactions", "families")

REVISIONS = (
    Revision(
        1, "A record now names its revision.", ("provenance",), adds="code_at_freeze.revision"
    ),
    Revision(1, _CONFIGURATIONS, changes="label", where=_only_in_being_mixed),
    Revision(1, _CONFIGURATIONS, ("rates",), "n_configs", lambda it: it.study.amended_after_runs),
    Revision(1, _UNSCORED_RERUNS, changes="analysis", where=_was_post_hoc_for_an_unscored_run),
    Revision(1, _UNSCORED_RERUNS, ("execution", "corrections"), ROWS, _states_the_analysis_label),
    Revision(
        1,
        _COSTS,
        _COST_TABLES,
        "cost_per_solve cost_per_run",
        _is_recounted,
        adds="""cost_per_solve_at_least cost_per_solve_at_most cost_per_run_at_least
            cost_per_run_at_most""",
    ),
    Revision(
        1,
        _COSTS,
        (*_COST_TABLES, "cost_components"),
        f"{_TOKENS} median_input_tokens n_input_tokens",
        _lacks_some_usage,
    ),
    Revision(
        1,
        _COSTS,
        ("cost_ratios", "residuals"),
        ROWS,
        _rests_on_partial_costs,
    ),
    Revision(1, _COSTS, ("cost_ratios",), adds="ratio_at_least ratio_at_most"),
    Revision(
        1, _COSTS, ("contrasts", "attenuation"), adds="difference_at_least difference_at_most"
    ),
    Revision(1, _COSTS, (*_TESTED, "variance", "power"), ROWS, _tests_recounted_costs),
    Revision(
        1,
        _COSTS,
        (*_TESTED, "models"),
        """p_adjusted p_equivalent_adjusted conclusion family_size worse_by_at_most
            better_by_at_most more_tasks""",
        _shares_a_family_with_recounted_costs,
    ),
    Revision(1, _COSTS, ("corrections",), ROWS, _corrects_recounted_costs),
    Revision(
        1, "A last digit is no longer a correction.", ("corrections",), ROWS, _is_no_correction
    ),
    Revision(1, _ANSWERS, new_files="served_models"),
    Revision(
        1, _ANSWERS, ("calls",), adds="stop_reason refusal_category service_tier region stated_usd"
    ),
    Revision(
        1,
        _ANSWERS,
        ("reconciliation",),
        adds="stated_calls stated_usd priced_usd stated_difference_share",
    ),
)


def revisions_since(number: int) -> list[Revision]:
    return [each for each in REVISIONS if each.number > number]
