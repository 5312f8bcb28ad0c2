"""The kinds of target that hold published tables: Delta and PostgreSQL."""
