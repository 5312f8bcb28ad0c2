"""Delta tables, and the rows of those in `meta/`."""
