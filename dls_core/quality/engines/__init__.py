"""Where rules run: DuckDB over files, PostgreSQL and Spark."""
