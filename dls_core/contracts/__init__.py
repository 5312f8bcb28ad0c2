"""Generating contracts, keeping them, and comparing deliveries with them."""
