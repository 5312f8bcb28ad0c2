"""Drafting a contract from chosen profiles, and backtesting it."""
