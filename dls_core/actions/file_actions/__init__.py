"""The admin actions on files, a module for each. Commands load them at start, so they import no library."""
