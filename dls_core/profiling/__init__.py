"""The types and statistics of a parsed file."""
