"""Exports fitted features, and the prediction of a linear model, as one SELECT statement."""
