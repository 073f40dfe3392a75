"""Runs an agent on a subscription, through a tunnel in place of the gateway."""
