"""From a rule and a range to SQL."""
