"""Usage: tables.py STUDY NAME..."""

import sys

from assay.execution.jobs import job
from assay.lifecycle.reanalysis import keep_figures
from assay.tables.output.provenance import open_checked
from assay.tables.output.registration_page import write_preregistration
from assay.tables.output.writing import write_tables

with job(sys.argv[1]) as study:
    record, names = open_checked(study), sys.argv[2:]
    write_tables(record, names)
    write_preregistration(record)
    keep_figures(record, names)
