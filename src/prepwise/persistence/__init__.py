"""Saving and loading of a fitted pipeline as one file, without pickle."""
