"""Generating, reading and validating contracts."""
