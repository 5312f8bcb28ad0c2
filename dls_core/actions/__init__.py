"""Changes that people ask for: authorise, plan, apply, log."""
