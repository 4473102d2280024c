"""Drift detection: compare new rows with the training rows."""
