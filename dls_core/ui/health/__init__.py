"""System Health and Alerts."""
