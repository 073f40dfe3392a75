"""Makes a bundle's results and README from its record, for the author and the reader alike."""

from importlib.resources import files
from pathlib import Path

import jinja2
import msgspec

from assay.bundles.embargo import opened_files
from assay.bundles.extracts import EXTRACTS
from assay.bundles.folder import put
from assay.bundles.kinds import KINDS
from assay.bundles.manifest import Manifest
from assay.bundles.record import BundledRecord
from assay.errors import printable
from assay.record.anchors.checkpoints import key_at
from assay.record.anchors.trust import registered_hash
from assay.report.writing import write_report
from assay.study.secrets import PROMPT
from assay.tables import tables_for
from assay.tables.data.preregistration import planned_design
from assay.tables.output.calls import write_calls
from assay.tables.output.cautions import cautions
from assay.tables.output.provenance import provenance, write_provenance
from assay.tables.output.registration_page import write_preregistration
from assay.tables.output.summary import answer
from assay.tables.output.text import markdown
from assay.tables.output.writing import write_tables

README = "README.md"


def render(record: BundledRecord, manifest: Manifest) -> dict[str, Path]:
    """Write the files in the record's scratch folder, and map their bundle names to their paths."""
    root = record.study.root
    write_provenance(record)
    write_calls(record)
    write_tables(record, tables_for(record.plan.design, *filter(None, [planned_design(record)])))
    write_preregistration(record)
    write_report(record, published=True)
    texts = {
        README: _readme(record, manifest).encode(),
        EXTRACTS: msgspec.json.encode(record.used, order="deterministic") + b"\n",
        # Bundles are kept in git, which could otherwise change line endings or ignore files.
        ".gitignore": b"!*\n",
        ".gitattributes": b"* -text -filter -ident\n",
    }
    for name, content in texts.items():
        put(root, name, content)
    results = sorted(path for path in (root / "results").rglob("*") if path.is_file())
    return {str(path.relative_to(root)): path for path in (*results, *map(root.joinpath, texts))}


def _readme(record: BundledRecord, manifest: Manifest) -> str:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["text"] = lambda text: markdown(" ".join(printable(text).split()))
    template = (files("assay.bundles") / "readme.md.jinja").read_text(encoding="utf-8")
    results, opened = (
        record.study.root / "results",
        opened_files(record.plan.design, manifest.included),
    )
    return environment.from_string(template).render(
        source=provenance(record),
        sentences=answer(results) + cautions(results),
        registered_plan=registered_hash(record),
        has_runs=bool(record.plan.design.cells),
        key=key_at(record, record.ledger.size),
        tools=manifest.tools,
        kinds=KINDS,
        included=manifest.included,
        has_openings=any(name != PROMPT for _, name in opened),
    )
