"""Running a monitor, judging its rules, and the stored runs."""
