"""Rules on the contents of tables, and their verdicts."""
