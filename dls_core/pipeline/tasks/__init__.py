"""The worker's background tasks."""
