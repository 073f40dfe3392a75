"""Checks that a cluster's node can run the study, and then runs a job's script there.

Usage: on_node.py SCRIPT STUDY [ARGUMENT...]
"""

import runpy
import sys

from assay.execution.jobs import job
from assay.workflow.cluster import enter_node

del sys.argv[0]
with job(sys.argv[1]) as study:
    enter_node(study)
runpy.run_path(sys.argv[0], run_name="__main__")
