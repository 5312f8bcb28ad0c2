"""File readers, which parse a delivery's bytes into levels."""
