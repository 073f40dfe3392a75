"""Signs checkpoints of the ledger, and has outside parties, called anchors, vouch for them.

An anchor is a git witness or a time-stamping authority. `trust` is the reader's side.
"""
