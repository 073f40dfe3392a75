"""Installs agent programs from npm and PyPI, pinned by hash."""
