"""The Python API. Import its names from `assay` itself."""

from assay.study.config.template import WORKFLOW

SNAKEFILE = WORKFLOW / "Snakefile"
"""The path of Assay's workflow, for `include:` or `module` in a Snakefile of your own."""
