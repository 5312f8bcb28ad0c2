"""The Data Profiler."""
