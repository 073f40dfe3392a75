"""Limits on a job's memory, processes, disk and output."""
