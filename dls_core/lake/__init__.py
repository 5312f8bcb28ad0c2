"""A lake: its storage, queue, tables and catalog."""
