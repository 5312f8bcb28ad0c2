"""Baselines: what to expect of a metric, from its earlier samples."""
