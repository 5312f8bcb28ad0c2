"""Starting the console's server, and controlling access to it."""
