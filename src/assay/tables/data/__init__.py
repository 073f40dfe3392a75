"""Turns the record into the rows and arrays that tables are computed from."""
