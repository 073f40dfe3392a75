"""Tasks between two releases of a Python package."""
