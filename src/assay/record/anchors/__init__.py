"""Signed checkpoints, and the witnesses and time stamps that anchor them."""
