"""The watchers that turn problems into alerts."""
