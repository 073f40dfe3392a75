"""Writes the figures and the page."""

from assay.record.store import Record
from assay.report.figures import DRAWERS
from assay.report.figures.canvas import Canvas, house_style
from assay.report.page import Picture, render_page
from assay.report.results import Results
from assay.tables.output.receipts import write_result
from assay.tables.output.report_files import FIGURE_FORMATS, FIGURE_TITLES, REPORT


def write_report(record: Record, *, published: bool = False) -> None:
    """Write the report. A `published` one has no PDFs, whose bytes depend on the machine's zlib."""
    results, formats = Results(record), ("svg",) if published else FIGURE_FORMATS
    with house_style():
        pictures = {name: _write_figure(results, name, formats) for name in FIGURE_TITLES}
    write_result(record.study, REPORT, render_page(results, pictures, published=published))


def _write_figure(results: Results, name: str, formats: tuple[str, ...]) -> Picture:
    """Write one figure's files, and return it as the page shows it."""
    wide, narrow = (Canvas(results.source, narrow=each) for each in (False, True))
    for canvas in (wide, narrow):
        DRAWERS[name](canvas, results)
    drawings = (None if canvas.empty else canvas.save("svg") for canvas in (wide, narrow))
    picture = Picture(FIGURE_TITLES[name], wide.notes, *drawings)
    wide.stand_alone(picture.title)
    for suffix in formats:
        write_result(results.record.study, f"results/figures/{name}.{suffix}", wide.save(suffix))
    return picture
