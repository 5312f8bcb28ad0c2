"""One module for each type of channel."""
