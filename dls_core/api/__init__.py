"""HTTP routes on the console's port."""
