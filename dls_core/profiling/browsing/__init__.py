"""Listing, choosing and querying stored profiles, for the Data Profiler."""
