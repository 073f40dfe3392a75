"""Buys and grades runs. Start reading at `attempt.py`, which is one attempt's life."""
