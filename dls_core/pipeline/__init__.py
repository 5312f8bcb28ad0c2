"""The worker and its steps."""
