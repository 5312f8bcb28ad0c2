"""The Data Quality page."""
