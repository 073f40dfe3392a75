# In: the tables, and the record's runs. Out: results/report.html and results/figures/.


rule report_page:
    """Write one offline page, and each of its figures as SVG and PDF."""
    input:
        assay_dag.table_files,
        "results/preregistration.md",
        "results/provenance.json",
    output:
        report("results/report.html", category="Report"),
        [report(figure, category="Figures") for figure in assay_dag.figures],
    log:
        "logs/jobs/report_page.log",
    localrule: True
    conda:
        assay_dag.placement.conda
    resources:
        **assay_dag.placement.to_bookkeep,
    shell:
        assay_dag.command("report")
