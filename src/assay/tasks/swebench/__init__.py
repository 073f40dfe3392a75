"""Tasks from SWE-bench records."""
