"""Frame to arrays, and back to labels."""
