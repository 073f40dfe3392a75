"""Audits the record, and writes results/provenance.json.

Usage: checksum.py STUDY
"""

import sys

from assay.execution.jobs import job
from assay.lifecycle.sealing import checksum
from assay.record.audit import audit
from assay.tables.output.provenance import write_provenance

with job(sys.argv[1]) as study:
    record = checksum(study)
    audit(record)
    write_provenance(record)
