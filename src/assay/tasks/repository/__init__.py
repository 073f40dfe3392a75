"""Tasks in a git repository or a plain folder."""
