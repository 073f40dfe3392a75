"""Grades the recorded attempts of one block.

Usage: grade_block.py STUDY PHASE TASK REPEAT
"""

import sys

from assay.execution.grade_block import grade_block
from assay.execution.jobs import job
from assay.study.keys import Block

with job(sys.argv[1]) as study:
    grade_block(study, Block(sys.argv[2], sys.argv[3], int(sys.argv[4])))
