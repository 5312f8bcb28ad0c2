"""The queue of work and its messages: SQLite or SQS."""
