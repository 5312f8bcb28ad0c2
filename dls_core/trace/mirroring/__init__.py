"""The trace tables in memory, kept up with the lake."""
