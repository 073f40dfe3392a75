"""The harness for opencode."""
