"""The lake's versioned configuration: settings and source files."""
