"""Formula and frame to arrays, and back to labels."""
