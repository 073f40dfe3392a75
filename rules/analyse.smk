# In: a graded record. Out: results/, which can be deleted and rebuilt at no cost.


rule checksum:
    """Check the record once more, and state what the results are made from."""
    input:
        assay_dag.all_scores,
    output:
        "results/provenance.json",
    log:
        "logs/jobs/checksum.log",
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("checksum")


rule reprice:
    """Price every call from its raw usage, and count what each transcript holds."""
    input:
        "results/provenance.json",
    output:
        "results/costs/calls.csv",
        "results/costs/attempts.json",
    log:
        "logs/jobs/reprice.log",
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("reprice")


rule table:
    """Write one table, as CSV, Markdown and LaTeX."""
    input:
        "results/provenance.json",
        "results/costs/attempts.json",
    output:
        report("results/tables/{name}.csv", category="Tables"),
        "results/tables/{name}.md",
        "results/tables/{name}.tex",
    log:
        "logs/jobs/table/{name}.log",
    wildcard_constraints:
        name=assay_dag.table_pattern,
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("tables", "{wildcards.name}")


rule preregistration:
    """Write the frozen plan as a document."""
    input:
        "results/provenance.json",
    output:
        "results/preregistration.md",
    log:
        "logs/jobs/preregistration.log",
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("tables", "preregistration")


if assay_dag.tables_at_once:

    rule tables:
        """Write every table and the preregistration in one job, since they share most of the work."""
        input:
            "results/provenance.json",
            "results/costs/attempts.json",
        output:
            assay_dag.table_files,
            "results/preregistration.md",
        log:
            "logs/jobs/tables.log",
        localrule: True
        conda:
            assay_dag.placement.conda
        resources:
            **assay_dag.placement.to_bookkeep,
        shell:
            assay_dag.command("tables", "preregistration", *assay_dag.tables)

    ruleorder: tables > table > preregistration


rule run_file:
    """Write one run's attempts, diff, verdict, answer or trace."""
    input:
        assay_dag.run_file_input,
    output:
        "results/{kind}/{key}.{suffix}",
    log:
        "logs/jobs/run_file/{kind}/{key}.{suffix}.log",
    wildcard_constraints:
        kind=assay_dag.run_file_pattern,
        key=".+",
        suffix="json|patch",
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("run_files", "{output:q}")
