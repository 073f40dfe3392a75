"""The harness for mini-swe-agent."""
