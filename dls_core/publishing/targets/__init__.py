"""The places that hold published tables."""
