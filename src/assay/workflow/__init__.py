"""Everything that knows about Snakemake: the DAG, the console, clusters and job start-up."""
