"""Which type and format the values of a text column have."""
