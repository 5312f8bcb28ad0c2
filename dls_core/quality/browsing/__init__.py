"""What Data Quality shows of published tables: verdicts, rows and suggested rules."""
