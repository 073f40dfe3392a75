"""Reads YAML files against their schemas."""
