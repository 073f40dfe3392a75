# In: the tables, and the record's runs. Out: results/report.html and results/figures/.

from assay.tables.output.report_files import FIGURES
from assay.tables.output.report_files import REPORT


rule report_page:
    """One offline page, and each of its figures as SVG and PDF."""
    input:
        dag.table_files,
        PROVENANCE,
    output:
        report(REPORT, category="Report"),
        [report(figure, category="Figures") for figure in FIGURES],
    localrule: True
    conda:
        dag.placement.conda
    shell:
        dag.command("report")
