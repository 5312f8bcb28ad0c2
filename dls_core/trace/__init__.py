"""Queries on the trace: which files arrived, and how far they got."""
