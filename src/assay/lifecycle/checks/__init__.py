"""Checks of the models that a study makes before it buys a run."""
