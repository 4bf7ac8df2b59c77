"""Summary tables and plots, from plain tables."""
