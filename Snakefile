# Assay: commit, run, seal, grade, checksum, reprice, tabulate.

from assay.workflow.dag import RECEIPTS, Dag
from assay.study.layout import POOLS, PROVENANCE
from assay.tables import TABLES
from assay.tables.output.provenance import PLAN
from assay.tables.data.repricing import SPEND
from assay.tables.output.calls import CALLS
from assay.tables.output.run_files import SUFFIXES

# The gate. It ends the invocation unless the record and the study's files check out.
dag = Dag(workflow)


wildcard_constraints:
    phase="[^/]+",
    task="[^/]+",
    repeat=r"\d+",


rule all:
    input:
        dag.default_targets,


include: "rules/targets.smk"
include: "rules/commit.smk"
include: "rules/run.smk"
include: "rules/grade.smk"
include: "rules/analyse.smk"
include: "rules/report.smk"


onstart:
    dag.on_start()


onsuccess:
    dag.on_success()


onerror:
    dag.on_error()
