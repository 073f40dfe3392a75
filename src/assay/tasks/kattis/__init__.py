"""Contest problems in the Kattis package format."""
