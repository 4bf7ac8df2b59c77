"""The saved format: its schema, and a migration for each older version."""
