"""stored/ holds the bundles that each release made. Never make one again: add the next release's.

If one is refused, the analysis has changed. Undo that, or declare it in `bundles/revisions.py`.

In 0.3.0's, `repository` is a default bundle. Its cell `paid` has a call of unknown cost, a task
with its own environment was added after the scores, and a run was voided. `evidence` is open.
"""

import csv
import io
import tarfile
from pathlib import Path

import pytest
from support import bundles
from support.bundles import forge, manifest_of

from assay.bundles import manifest
from assay.bundles.comparing import compare
from assay.bundles.opening import open_bundle
from assay.bundles.rendering import render
from assay.bundles.revisions import REVISIONS
from assay.bundles.verifying import verify
from assay.errors import AssayError
from assay.record import store
from assay.record.anchors.trust import Trust
from assay.study.pins import ANALYSIS_REVISION
from assay.tables.output.agreement import agree, is_rounding_of

STORED = Path(__file__).with_name("stored")


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(tar.extractfile(member).read())
    return folder


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """0.3.0's bundle, and what this Assay makes of its record."""
    home = unpack(STORED / "0.3.0.tar.xz", tmp_path_factory.mktemp("earlier"))
    bundle = open_bundle(home / "repository", tmp_path_factory.mktemp("scratch"))
    with bundles.blank_figures():
        return home / "repository", render(bundle.record, bundle.manifest)


@pytest.fixture
def faults(rendered, copy, tmp_path):
    """What is found wrong with that bundle once a forger has changed one file."""

    def find(name, change):
        forge(bundle := copy(rendered[0]), f"results/{name}", change)
        (tmp_path / "scratch").mkdir()
        return compare(open_bundle(bundle, tmp_path / "scratch"), rendered[1]).faults

    return find


def editing(change):
    """Turns a change to a CSV file's rows, its header first, into one to its bytes."""

    def edit(content):
        rows, out = list(csv.reader(io.StringIO(content.decode()))), io.StringIO()
        csv.writer(out, lineterminator="\n").writerows(change(rows))
        return out.getvalue().encode()

    return edit


def scaling(column, factor, row=1):
    def change(rows):
        at = rows[0].index(column)
        rows[row][at] = f"{float(rows[row][at]) * factor:.12g}"
        return rows

    return editing(change)


@pytest.mark.parametrize("archive", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_every_stored_bundle_verifies(archive, tmp_path):
    for bundle in unpack(archive, tmp_path).iterdir():
        with bundles.blank_figures():
            assert str(verify(bundle, Trust())).startswith("Verified")


def test_it_says_what_has_changed_and_can_write_the_results_of_today(rendered, tmp_path):
    with bundles.blank_figures():
        said = str(verify(rendered[0], Trust(), rebuilt=tmp_path / "today"))
    assert 'cost_per_solve is "0.136" in row 3, and the record gives "0.121666666667"' in said
    assert "this Assay adds cost_per_solve_at_least" in said
    assert "results/report.html. Rely on the tables" in said
    assert "0.121666666667" in (tmp_path / "today/tables/costs.csv").read_text()
    with pytest.raises(AssayError, match="needs a new folder"):
        verify(rendered[0], Trust(), rebuilt=tmp_path / "today")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("tables/rates.csv", scaling("ci_low", 1.00001), "ci_low is"),
        # The method has changed, but not for a cell whose costs are all known.
        ("tables/costs.csv", scaling("cost_per_solve", 0.5), "cost_per_solve is"),
        ("tables/cost_ratios.csv", scaling("ratio", 0.5), "ratio is"),
        ("tables/costs.csv", scaling("cost_usd", 0.5, row=3), "cost_usd is"),
        ("tables/contrasts.csv", scaling("p", 0.01), "p is"),
        ("costs/calls.csv", scaling("output_tokens", 2, row=-1), "output_tokens is"),
        ("tables/runs.csv", editing(lambda rows: rows[:-1]), "fewer rows"),
        ("tables/rates.csv", editing(lambda rows: [it[:3] + it[4:] for it in rows]), "is missing"),
        ("tables/rates.csv", editing(lambda rows: [[*it, "best"] for it in rows]), "best is added"),
        ("tables/rates.csv", lambda text: text.replace(b"with voids, ", b""), "label is"),
        ("tables/rates.csv", lambda text: text.replace(b"post hoc", b"planned"), "analysis is"),
        ("tables/rates.csv", None, "missing"),
        ("tables/best.csv", lambda _: b"cell\na\n", "added"),
        ("provenance.json", lambda text: text.replace(b"self-attested", b"witnessed"), "label is"),
        ("tables/costs.md", lambda text: text.replace(b"0.136", b"0.135"), "does not say"),
        ("tables/costs.tex", lambda text: text.replace(b"0.136", b"0.036"), "does not say"),
        ("tables/costs.md", lambda text: text.replace(b"post hoc", b"planned"), "does not say"),
        ("tables/costs.md", lambda text: text + b"Cell a is the best.\n", "does not say"),
    ],
)
def test_a_doctored_table_of_an_earlier_release_is_refused(faults, name, change, cause):
    (fault,) = faults(name, change)
    assert fault.startswith(f"results/{name} (") and cause in fault


def test_another_librarys_tenth_digit_is_no_difference(faults):
    assert faults("tables/rates.csv", scaling("ci_low", 1 + 1e-9)) == []


def test_a_comment_in_the_code_changes_no_byte_of_what_is_checked(
    evidence, monkeypatch, blank_figures
):
    for module in (manifest, store):
        monkeypatch.setattr(module, "analysis_pin", lambda: "0123456789abcdef")
    said = str(verify(evidence.closed, Trust()))
    assert "the same byte for byte" in said and "you have 0123456789abcdef" in said


def test_a_forger_cannot_plead_an_earlier_release_than_the_ledger_names(
    evidence, copy, blank_figures
):
    bundle = copy(evidence.closed)
    forge(bundle, "results/tables/served_models.csv", None)
    forge(bundle, "README.md", lambda text: text + b"Cell a is the best.")
    with manifest_of(bundle) as edited:
        edited["tools"]["revision"] = 0
        edited["tools"]["analysis"] = "0123456789abcdef"
    with pytest.raises(AssayError, match=r"served_models.csv \(missing\).*README.md"):
        verify(bundle, Trust())


def test_the_latest_revision_is_the_one_that_new_bundles_name():
    assert max(each.number for each in REVISIONS) == ANALYSIS_REVISION


@pytest.mark.parametrize(
    ("first", "second", "exactly", "rounded"),
    [
        ("0.367602189643", "0.367602189701", True, True),
        ("0", "1.1e-16", True, True),
        ("1000000001", "1000000002", False, False),
        ("by 12.3 points", "by 12.4 points", False, True),
        ("by 12.3 points", "by 12.5 points", False, False),
        ("better by 0.5", "worse by 0.5", False, False),
        ("", "0", False, False),
    ],
)
def test_numbers_agree_within_the_tolerance_and_words_and_counts_exactly(
    first, second, exactly, rounded
):
    assert (agree(first, second), agree(first, second, rounded=True)) == (exactly, rounded)


def test_a_printed_number_must_be_the_nearest_to_its_value():
    assert is_rounding_of("0.062", "0.0625") and is_rounding_of("1.23e-05", "1.2344e-05")
    assert not is_rounding_of("0.064", "0.0625") and not is_rounding_of("1", "0.6")
