"""A bundle is a finished study as a folder that a stranger can check.

`publishing` writes one and `verifying` checks one; start with those two.
"""
