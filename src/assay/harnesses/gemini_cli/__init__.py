"""The harness for Google's Gemini CLI."""
