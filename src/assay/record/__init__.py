"""The record holds all that a study did: a hash-chained ledger, and the blobs that it names.

Start at `store.Record`. `entries` defines what the ledger can say, `ledger` reads and appends it,
and `replay` turns it into the state in `facts`. docs/record.md gives the format.
"""
