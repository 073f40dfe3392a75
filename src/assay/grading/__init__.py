"""Runs a task's tests on a patch, and decides the verdict.

`runner` makes one test run. `qualification` uses such runs on the base and the gold to find the
tests that are required, and `verdicts` uses them to grade a patch.
"""
