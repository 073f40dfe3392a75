"""Imports results from other tools, and exports results to them.

`importing` is the command. It has `loading` read each source by one of the `formats`, and
`study_cells` keep runs of different settings apart.
"""
