"""From levels to target tables."""
