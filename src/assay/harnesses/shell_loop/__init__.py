"""The built-in agent and its harness."""
