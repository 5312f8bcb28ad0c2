"""The steps that a batch of files goes through."""
