"""Rules: their model, their checks and the template gallery."""
