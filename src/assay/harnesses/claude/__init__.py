"""The harnesses for Claude Code and the Claude Agent SDK."""
