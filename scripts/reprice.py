"""Prices every recorded call, and writes results/costs/.

Usage: reprice.py STUDY
"""

import sys

from assay.execution.jobs import job
from assay.tables.output.calls import write_calls
from assay.tables.output.provenance import open_checked

with job(sys.argv[1]) as study:
    write_calls(open_checked(study))
