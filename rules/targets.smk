# Folders as targets. Snakemake matches a target against the names of rules before files.


for assay_spelling, assay_files in assay_dag.folder_targets.items():

    rule:
        name:
            assay_spelling
        input:
            assay_files,


# These declare no output, because which runs have a diff or a verdict is known only once they have
# ended. Each writes its folder afresh whenever it is a target.
for assay_spelling, assay_folder in assay_dag.run_folders.items():

    rule:
        name:
            assay_spelling
        input:
            "results/provenance.json",
        log:
            f"logs/jobs/run_folder/{assay_folder}.log",
        localrule: True
        conda:
            assay_dag.placement.conda
        resources:
            **assay_dag.placement.to_bookkeep,
        params:
            folder=assay_folder,  # A shell command is made only when it runs, after this loop.
        shell:
            assay_dag.command("run_files", "{params.folder:q}")
