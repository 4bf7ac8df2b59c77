"""One file for each method: its options, and which solver and tuning it uses."""
