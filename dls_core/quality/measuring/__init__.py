"""Opening a table and measuring rules on it."""
