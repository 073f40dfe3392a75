"""Usage: reprice.py STUDY"""

import sys

from assay.execution.jobs import job
from assay.tables.data.repricing import reprice
from assay.tables.output.provenance import open_checked

with job(sys.argv[1]) as study:
    reprice(open_checked(study))
