"""Levels, and splitting nested records into them."""
