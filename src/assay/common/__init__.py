"""Plumbing that every package uses: files, git, the terminal and the start of a process."""
