"""Targets in a PostgreSQL database."""
