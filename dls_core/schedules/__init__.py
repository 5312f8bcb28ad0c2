"""Delivery schedules, and what was due when, for the funnel, the checklist and the alerts."""
