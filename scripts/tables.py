"""Writes the named tables. The name `preregistration` stands for that document.

Usage: tables.py STUDY NAME...
"""

import sys

from assay.execution.jobs import job
from assay.lifecycle.reanalysis import keep_figures
from assay.tables.output.provenance import open_checked
from assay.tables.output.registration_page import write_preregistration
from assay.tables.output.writing import write_tables

with job(sys.argv[1]) as study:
    record = open_checked(study)
    if "preregistration" in sys.argv[2:]:
        write_preregistration(record)
    if names := [name for name in sys.argv[2:] if name != "preregistration"]:
        write_tables(record, names)
        keep_figures(record, names)
