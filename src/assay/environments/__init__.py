"""Gives a task what its environment adds: an image's files and a setup's outputs."""
