"""The files that an agent works on: staging them, and taking its patch."""
