"""Questions about what arrived and how far it got."""
