"""Runs a task's tests on a patch, and decides the verdict."""
