"""Health checks of the lake and its workers, and the watchers that raise alerts."""
