"""What was due when: the one answer for the funnel, the checklist, its grid and the alerts."""
