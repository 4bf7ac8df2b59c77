"""Folds, parallel work, and the choice of tuning values. Knows no model."""
