"""Preprocessing steps, with one package per slot.

A step is a function that is fitted on a block of columns and adds operations to the graph. Listing the rules imports
every step, so steps import pandas, Arrow and scikit-learn lazily.
"""
