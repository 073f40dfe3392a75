"""Computes the rows of each table, in a function that has the table's name.

`assay.tables.columns` says what the rows and their columns mean.
"""
