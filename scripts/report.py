"""Writes the HTML report and its figures.

Usage: report.py STUDY
"""

import sys

from assay.execution.jobs import job
from assay.report.writing import write_report
from assay.tables.output.provenance import open_checked

with job(sys.argv[1]) as study:
    write_report(open_checked(study))
