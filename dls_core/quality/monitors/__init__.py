"""Monitors: when they run, on which rows, and what they alert."""
