"""Converting values to a contract's type."""
