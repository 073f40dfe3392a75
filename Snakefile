# Assay: commit, run, seal, grade, checksum, reprice, tabulate.
#
# The ledger in record/, not Snakemake, decides what has been paid for. No rule has it as an output,
# so no flag can delete a finished run or buy it again.
#
# A user's Snakefile may include this one, so its only global names start with `assay_`.

from assay.workflow.dag import Dag as assay_Dag

# This is the gate. It ends the invocation unless the record and the study's files check out.
assay_dag = assay_Dag(workflow)


rule:
    name:
        assay_dag.default_rule
    input:
        assay_dag.default_targets,


include: "rules/targets.smk"
include: "rules/commit.smk"
include: "rules/run.smk"
include: "rules/grade.smk"
include: "rules/analyse.smk"
include: "rules/report.smk"
