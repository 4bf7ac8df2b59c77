"""Resampling for intervals and stability. Given a fitting function, it knows no model."""
