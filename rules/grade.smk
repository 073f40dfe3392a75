# In: a sealed phase. Out: verdicts in the record, witnessed.


rule grade_block:
    """Test each recorded patch of a block in a fresh sandbox, or score its evidence."""
    input:
        ".assay/receipts/witness/{phase}",
        assay_dag.later_witness,
    output:
        touch(".assay/receipts/grade/{phase}/{task}/{repeat}"),
    log:
        "logs/jobs/grade_block/{phase}/{task}.{repeat}.log",
    wildcard_constraints:
        **assay_dag.block_constraints,
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_grade,
    shell:
        assay_dag.command(
            "grade_block", "{wildcards.phase:q} {wildcards.task:q} {wildcards.repeat}"
        )


rule witness_scores:
    """Sign the ledger's head now that it holds the phase's scores, and hand it to each witness."""
    input:
        ".assay/receipts/witness/{phase}",
        assay_dag.later_witness,
        assay_dag.grade_receipts,
    output:
        touch(".assay/receipts/scores/{phase}"),
    log:
        "logs/jobs/witness_scores/{phase}.log",
    wildcard_constraints:
        phase="[^/]+",
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("witness")
