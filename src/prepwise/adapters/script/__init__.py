"""Conversion of a plan to a Python script."""
