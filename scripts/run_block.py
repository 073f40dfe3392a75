"""Runs the unfinished keys of one block. This is the job that spends money.

Usage: run_block.py STUDY PHASE TASK REPEAT
"""

import sys

from assay.execution.block import run_block
from assay.execution.jobs import job
from assay.study.keys import Block

with job(sys.argv[1]) as study:
    run_block(study, Block(sys.argv[2], sys.argv[3], int(sys.argv[4])))
