"""Runs the `assay` command as `python -m assay.cli`, which needs nothing on the PATH."""

from assay.cli import main

if __name__ == "__main__":
    main(prog_name="assay")
