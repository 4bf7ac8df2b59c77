"""Single values: finding the bad ones, and filling the blank ones."""
