"""Looking in the trace for what people want an alert about."""
