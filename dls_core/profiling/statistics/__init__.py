"""Counts, ranges and top values of a field."""
