"""Chooses a phase's tasks by its pool rule, and records the choice.

Usage: lock_pool.py STUDY PHASE
"""

import sys

from assay.execution.jobs import job
from assay.lifecycle.sealing import lock_pool

with job(sys.argv[1]) as study:
    lock_pool(study, sys.argv[2])
