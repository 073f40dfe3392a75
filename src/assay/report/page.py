"""Fills the page's template. Every value is escaped, and only the page's own script may run."""

import hashlib
from base64 import b64encode
from collections import Counter
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
import msgspec
import yaml

from assay.report import attachments
from assay.report.explorer import explorer
from assay.report.listings import listings
from assay.report.results import Results
from assay.study.design import Design
from assay.tables.output.cautions import cautions
from assay.tables.output.summary import describe_contrast, summarise
from assay.tables.output.text import plural

_SCRIPTS = ("elements.js", "viewer.js", "grid.js")


@dataclass(frozen=True)
class Picture:
    """A figure as the page shows it, with its title and notes as the page's own text."""

    title: str
    notes: list[str]
    wide: bytes | None
    narrow: bytes | None
    """The SVG for a phone. Both are None if there is nothing to draw, and the notes say why."""


def render_page(
    results: Results, pictures: dict[str, Picture], *, published: bool = False
) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"base64": _base64, "digest": _digest, "count": plural}
    data = explorer(results)
    page = environment.from_string(_asset("page.html")).render(
        source=results.source,
        analysis=results.analysis,
        words=_words(results.analysis.design),
        conclusions=Counter(row["conclusion"] for row in results.contrasts),
        sentences=_sentences(results),
        pictures=pictures,
        listings=listings(results),
        explorer=data,
        left_out=sum(each.content is None and not each.withheld for each in data.attachments),
        withheld=sum(each.withheld for each in data.attachments),
        published=published,
        limits=attachments,
        # With no "<" in it, no text can end or comment out the element that holds it.
        data=msgspec.json.encode(data).decode().replace("<", r"\u003c"),
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
    )
    return page.encode()


def _words(design: Design) -> Any:
    """Load the page's explanations. A label that raises trust gets none if it was only typed in."""
    words = yaml.safe_load(_asset("words.yaml"))
    imported = (label for each in design.imports.values() for label in each.labels)
    typed = ", ".join(filter(None, (design.label, *imported))).split(", ")
    words["labels"] |= {name: text for name, text in words["earned"].items() if name not in typed}
    return words


def _sentences(results: Results) -> list[tuple[str, str]]:
    """Return the answer's sentences, each after its conclusion if it is about one contrast."""
    sentences = summarise(results.contrasts, results.rates)
    rows = results.contrasts[: len(sentences)]
    conclusions = {describe_contrast(row): row["conclusion"] for row in rows}
    if results.analysis.design.analysis.contrasts is None:  # no order was declared
        sentences.sort(key=lambda each: conclusions.get(each) in ("unresolved", "not_estimable"))
    sentences += cautions(results.folder)
    return [(conclusions.get(sentence, ""), sentence) for sentence in sentences]


def _asset(name: str) -> str:
    return (files("assay.report") / "assets" / name).read_text(encoding="utf-8")


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _digest(text: str) -> str:
    return "sha256-" + _base64(hashlib.sha256(text.encode()).digest())
