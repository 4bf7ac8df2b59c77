"""One file for each method: its typed options, and its fit."""
