"""Fitting of a plan's steps into a frozen operation graph, and of the model on the resulting features."""
