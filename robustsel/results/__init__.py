"""Labelled, read-only results."""
