"""Writes tables and other results, and knows when they are stale."""
