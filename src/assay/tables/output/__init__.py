"""Writes tables and other results, reads them back, and knows when they are stale."""
