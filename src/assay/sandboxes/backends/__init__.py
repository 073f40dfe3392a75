"""The sandbox back ends, and what they share."""
