"""The harnesses for the Codex CLI and the Codex SDK."""
