"""The gateway holds the real key, and meters every model call of an agent. Start at `server.py`."""
