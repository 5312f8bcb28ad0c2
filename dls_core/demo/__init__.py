"""The sample lake."""
