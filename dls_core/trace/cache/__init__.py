"""The trace cache: an in-memory copy of the event tables, kept up to date with the lake."""
