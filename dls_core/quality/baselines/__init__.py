"""Expectations from earlier samples."""
