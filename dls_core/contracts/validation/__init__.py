"""Comparing a day's deliveries with their contracts, across the lake."""
