"""Conversion of a plan to a scikit-learn pipeline."""
