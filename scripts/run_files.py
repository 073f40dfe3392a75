"""Writes one run's file, or a folder of them.

Usage: run_files.py STUDY TARGET
"""

import sys

from assay.execution.jobs import job
from assay.tables.output.provenance import open_checked
from assay.tables.output.run_files import write_run_files

with job(sys.argv[1]) as study:
    write_run_files(open_checked(study), sys.argv[2])
