"""Starting the console, and who gets in."""
