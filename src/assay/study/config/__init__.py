"""Reads a study's `config.yaml`, one file for each section."""
