"""From a file's levels to typed rows that fit the target's tables."""
