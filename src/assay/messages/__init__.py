"""The wording of a study's plan, status and checks, for the commands and the workflow to print."""
