"""Turns the usage that providers report into dollars.

`usage` reads the tokens, `prices` has the arithmetic, and `calls` prices a recorded call.
"""
