"""Arrays in, small records out."""
