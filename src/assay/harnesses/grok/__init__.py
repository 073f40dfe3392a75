"""The harness for xAI's Grok Build CLI."""
