"""Measures of dependence between a column and the target."""
