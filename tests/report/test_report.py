import subprocess
import sys
from decimal import Decimal
from xml.etree import ElementTree

from support.study import CHECKOUT

from assay.record.imports import Run
from assay.report.components import components_by_cell
from assay.tables.columns.costs import CostComponentsRow
from assay.tables.output.reading import read_rows
from assay.tables.output.report_files import FIGURE_TITLES, FIGURES, REPORT


def words(study, figure):
    drawing = ElementTree.parse(study.root / f"results/figures/{figure}.svg")
    return " ".join(each.text or "" for each in drawing.findall(".//{*}text"))


def outputs(study):
    return {name: (study.root / name).read_bytes() for name in (REPORT, *FIGURES)}


def test_it_is_rebuilt_byte_for_byte_elsewhere_whatever_the_matplotlibrc(reported, folder):
    subprocess.run(["cp", "-a", reported.root, folder.root], check=True)
    (folder.root / REPORT).unlink()
    folder.write("matplotlibrc", "text.usetex: True\nlines.linewidth: 9\n")
    folder.env = {"SOURCE_DATE_EPOCH": "86400"}
    folder.assay("run", REPORT)
    assert outputs(folder) == outputs(reported)
    for content in outputs(folder).values():
        assert not any(bytes(path) in content for path in (folder.root.parent, CHECKOUT))


def test_the_page_states_its_standing_before_its_answer(reported):
    page = (reported.root / REPORT).read_text()
    row = reported.table("contrasts")[0]
    parts = [">scripted<", ">self-attested<", ">planned<", "right against wrong", row["plan_hash"]]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    assert row["ledger_head"] in page
    assert "default-src 'none'" in page and "unsafe-" not in page


def test_a_typed_label_earns_no_claim(hostile, reported):
    assert "every checkpoint" not in (hostile.study.root / REPORT).read_text()
    assert "Only its author vouches" in (reported.root / REPORT).read_text()


def test_every_figure_carries_the_label(reported):
    for figure in FIGURE_TITLES:
        assert "scripted, self-attested; planned" in words(reported, figure)


def test_snakemake_reports_the_figures_and_tables(reported, tmp_path):
    reported.assay("run", "results", "--report", tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text()
    assert "forest.svg" in page and "contrasts.csv" in page


def test_a_snakefile_can_import_the_paths_at_no_cost():
    check = "import sys, assay.report; assert not {'matplotlib', 'numpy'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_figures_show_markup_and_maths_as_written(hostile):
    assert hostile.math in words(hostile.study, "rates")
    assert hostile.markup in words(hostile.study, "rates")


def test_the_forest_plot_names_another_convention_and_another_unit(hostile):
    forest = words(hostile.study, "forest")
    assert "[convention planned]" in forest
    assert "dollars a run" in forest and "not estimable, n = 0" in forest


def test_unknown_cost_is_named_and_not_drawn(hostile):
    assert f"{hostile.math} unknown" in words(hostile.study, "cost_components")
    assert f"Cost unknown, so not drawn: {hostile.math}" in words(hostile.study, "cost_and_rate")


def test_many_contrasts_become_each_cell_against_the_leader(crowded):
    forest = words(crowded, "forest")
    assert "each cell minus c44" in forest
    assert "c4 -87.0 worse, n = 46" in forest
    assert "Shown: 40 of 990 contrasts" in forest
    assert "Higher on 0, level on 45, lower on 1" in words(crowded, "task_differences")


def test_one_ungraded_cell_has_figures_that_say_why_they_are_empty(report_on):
    folder = report_on([Run("t", "a", outcome="infra")])
    assert "no contrast" in words(folder, "forest")
    assert "cost of every cell is unknown" in words(folder, "cost_components")
    assert "a has no graded run." in (folder.root / REPORT).read_text()


def test_components_add_up_to_the_costs_table(reported):
    cells = components_by_cell(read_rows(reported.root / "results", CostComponentsRow))
    for row in reported.table("costs"):
        assert sum(cells[row["cell"]].values()) == Decimal(row["cost_usd"] or 0)
