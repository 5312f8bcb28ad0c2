"""Publishing a parsed file's levels to target tables."""
