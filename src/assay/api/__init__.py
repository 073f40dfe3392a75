"""The Python API. Import its names from `assay` itself."""
