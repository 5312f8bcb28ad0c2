"""Questions about stored profiles, and the contracts drafted from them."""
