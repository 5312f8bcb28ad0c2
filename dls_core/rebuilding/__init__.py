"""Rebuilding a target from its archived deliveries, in order, with the current settings and contracts."""
