"""The dls command."""
