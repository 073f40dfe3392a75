# Each block is a Slurm job, whose memory and time come from the plan.
# See docs/how-to/clusters.md.
executor: slurm
jobs: 12
latency-wait: 90  # NFS may hide another node's new file for 60 s
slurm-requeue: true  # safe: a block that starts again buys no finished run twice
slurm-status-command: squeue  # with sacct, the plugin never notices a cancelled job
# The plugin turns to sacct if Slurm forgets a job within three times this. It may wait 180 s
# between two looks, and would wait for ever on a job that squeue had forgotten.
slurm-init-seconds-before-status-checks: 65
slurm-jobname-prefix: assay
