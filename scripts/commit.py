"""Opens an invocation: freezes a free study, recovers from any crash, and clears old results.

Usage: commit.py STUDY CORES
"""

import sys

from assay.common.terminal import say
from assay.execution.jobs import job
from assay.lifecycle.invocation import prepare_invocation
from assay.lifecycle.reanalysis import record_analysis_code
from assay.messages.plan import describe_plan
from assay.tables.output.provenance import start_results

with job(sys.argv[1]) as study:
    record = prepare_invocation(study, int(sys.argv[2]), lambda it: say(describe_plan(it))).record
    record_analysis_code(record)
    start_results(record)
