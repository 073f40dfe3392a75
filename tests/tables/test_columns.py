import csv
import subprocess
import sys
from decimal import Decimal
from importlib import import_module
from typing import get_args, get_type_hints

import pandas as pd
import pytest

from assay.record.entries import Outcome, Start, Usage, Verdict, ZeroCause
from assay.record.imports import Run
from assay.study.keys import Key
from assay.tables import TABLES
from assay.tables.columns import columns_of, project
from assay.tables.columns.costs import CostsRow
from assay.tables.columns.scores import ConventionsRow, RatesRow
from assay.tables.data.analysis import Analysis
from assay.tables.definitions import rates
from assay.tables.frames import build_table, compute_frame, read_frame
from assay.tables.output.reading import read_rows
from assay.tables.output.writing import write_tables
from assay.tables.reference import columns_page

RUNS = [
    Run(f"t{task}", cell, repeat, score=float((task + repeat) % 3 < passes), cost_usd=cost)
    for task in range(8)
    for cell, passes, cost in (("4.10", 2, Decimal("0.1")), ("NA", 0, None))
    for repeat in (1, 2)
]


def names(table):
    return [column.name for column in columns_of(TABLES[table].row_type)]


@pytest.fixture
def written(imported, folder):
    record = imported(RUNS)
    write_tables(record, TABLES)
    return record, folder.root / "results"


def test_a_misspelt_column_is_an_error_when_written(imported, monkeypatch):
    monkeypatch.setattr(rates, "rates", lambda analysis: [{"cell": "a", "ci_lo": 0.1}])
    with pytest.raises(KeyError, match="RatesRow has no column 'ci_lo'"):
        build_table(Analysis(imported(RUNS)), "rates")


def test_a_misspelt_column_is_not_lost_on_its_way_to_another_table():
    with pytest.raises(KeyError, match="ci_lo"):
        project({"ci_lo": 0.1}, ConventionsRow, RatesRow)


def test_rows_are_read_back_with_their_types_and_unknown_is_not_zero(written):
    _, results = written
    priced, unpriced = read_rows(results, CostsRow)
    assert (priced["cell"], priced["cost_usd"], priced["n_attempts"]) == (
        "4.10",
        Decimal("1.6"),
        16,
    )
    assert (unpriced["cost_usd"], unpriced["solves"]) == (None, 0)
    with pytest.raises(KeyError):
        priced["cost_used"]


def test_every_table_is_written_as_declared(written):
    record, results = written
    for name, table in TABLES.items():
        with (results / f"tables/{name}.csv").open(newline="") as file:
            assert next(csv.reader(file)) == names(name)
        for row in read_rows(results, table.row_type):
            empty = [each for each in columns_of(table.row_type) if row[each.key] is None]
            assert all(column.optional for column in empty), name
        pd.testing.assert_frame_equal(read_frame(results, name), compute_frame(record, name))


def test_a_frame_keeps_names_as_text_and_counts_as_integers(written):
    costs = read_frame(written[1], "costs")
    assert list(costs["cell"]) == ["4.10", "NA"]
    assert (costs["calls"].dtype, costs["cost_usd"].dtype) == ("Int64", "float64")
    assert list(costs["cost_usd"].isna()) == [False, True]
    assert read_frame(written[1], "runs")["counted"].dtype == "boolean"


def test_mypy_checks_each_table_against_the_row_that_is_registered():
    for name, table in TABLES.items():
        function = getattr(import_module(f"assay.tables.definitions.{table.module}"), name)
        assert get_args(get_type_hints(function)["return"]) == (table.row_type,)


def test_every_outcome_verdict_and_kind_of_token_has_a_column():
    assert {*get_args(Outcome), *get_args(Verdict)} <= {*names("outcomes")}
    assert {*get_args(Outcome)} <= {*names("completion")}
    assert {*get_args(ZeroCause)} <= {*names("zeros")}
    assert {*Usage.__struct_fields__} <= {*names("runs")} & {*names("costs")}


def test_the_reference_gives_every_column_a_meaning():
    page = columns_page()
    for name in TABLES:
        section = page.partition(f"\n### {name}\n\nOne row is")[2].partition("\n#")[0]
        listed = [line.split(" | ") for line in section.splitlines() if line.startswith("| `")]
        assert [line[0].strip("|` ") for line in listed] == names(name)[:-4]
        assert all(line[2].endswith(". |") for line in listed)


def test_a_snakefile_can_list_tables_without_pandas():
    modules = "assay.tables.reference, assay.tables.output.run_files, assay.tables.output.summary"
    check = f"import sys, {modules}; assert not {{'pandas', 'numpy'}} & {{*sys.modules}}"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_runs_can_be_listed_while_an_attempt_is_open(books):
    books.attempt("a", "t0", books.call(None))
    books.record.ledger.append(Start(Key("main", "t0", "b", 1), 1, "hash"))
    assert list(compute_frame(books.record, "runs")["cell"]) == ["a"]
