"""From a delivery's bytes to its levels."""
