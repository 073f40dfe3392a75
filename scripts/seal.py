"""Seals a phase's outputs in the ledger.

Usage: seal.py STUDY PHASE
"""

import sys

from assay.execution.jobs import job
from assay.lifecycle.sealing import seal

with job(sys.argv[1]) as study:
    seal(study, sys.argv[2])
