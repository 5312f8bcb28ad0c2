"""The trace cache: the event tables in memory, kept up with the lake."""
