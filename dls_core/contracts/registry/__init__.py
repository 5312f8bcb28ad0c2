"""Where contracts are kept: in the lake, or on another server."""
