"""The tables themselves, one function for each."""
