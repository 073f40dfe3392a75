# In: the plan. Out: attempts in the record, sealed and witnessed. Only this stage costs money.
#
# The receipts are empty files that order the jobs. The work itself is in the record.


rule lock_pool:
    """Choose a phase's tasks from an earlier phase's verdicts, by the rule in the plan."""
    input:
        "results/plan.json",
        assay_dag.earlier_scores,
    output:
        "results/pools/{phase}.json",
    log:
        "logs/jobs/lock_pool/{phase}.log",
    wildcard_constraints:
        phase=assay_dag.pooled_phase_pattern,
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("lock_pool", "{wildcards.phase:q}")


rule run_block:
    """Run every cell on one task and repeat. Only unfinished blocks enter the DAG."""
    input:
        "results/plan.json",
        assay_dag.phase_opening,
    output:
        touch(".assay/receipts/run/{phase}/{task}/{repeat}"),
    log:
        "logs/jobs/run_block/{phase}/{task}.{repeat}.log",
    wildcard_constraints:
        **assay_dag.block_constraints,
    priority: assay_dag.priority
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_run,
    shell:
        assay_dag.command("run_block", "{wildcards.phase:q} {wildcards.task:q} {wildcards.repeat}")


rule seal:
    """Hash everything again, and fix a phase's outputs before any score exists."""
    input:
        "results/plan.json",
        assay_dag.phase_opening,
        assay_dag.run_receipts,
    output:
        touch(".assay/receipts/seal/{phase}"),
    log:
        "logs/jobs/seal/{phase}.log",
    wildcard_constraints:
        phase="[^/]+",
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("seal", "{wildcards.phase:q}")


rule witness_runs:
    """Sign the ledger's head, and hand it to each witness."""
    input:
        ".assay/receipts/seal/{phase}",
    output:
        touch(".assay/receipts/witness/{phase}"),
    log:
        "logs/jobs/witness_runs/{phase}.log",
    wildcard_constraints:
        phase="[^/]+",
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("witness")
