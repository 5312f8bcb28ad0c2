"""Checking the guarantees: Landing, Raw Archive, the trace and the targets against each other."""
