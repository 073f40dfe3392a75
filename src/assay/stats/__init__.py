"""Pure functions on numbers. The task is the sampling unit throughout.

Start with `sample.Sample`, which most functions take. Every test and interval names its `method`,
and no interval reaches beyond the limits of its values. docs/reference/statistics.md lists the
functions by module.
"""
