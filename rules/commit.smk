# In: the config and the tasks. Out: a plan in the record, signed and witnessed.


rule commit:
    """Qualify and freeze a free study, recover from any crash, and check this machine."""
    input:
        assay_dag.commit_input,
    output:
        "results/plan.json",
    log:
        "logs/jobs/commit.log",
    localrule: True
    conda:
        assay_dag.placement.conda
    threads: assay_dag.placement.commit_threads
    resources:
        **assay_dag.placement.to_commit,
    shell:
        assay_dag.command("commit", "{threads}")
