"""Signs the ledger's head, and hands it to each witness.

Usage: witness.py STUDY
"""

import sys

from assay.execution.jobs import job
from assay.record.cache import open_record
from assay.record.integrity import anchor

with job(sys.argv[1]) as study:
    anchor(open_record(study))
