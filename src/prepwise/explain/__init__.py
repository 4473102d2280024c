"""Explanations read from the trace: why, why not and what if.

This module imports nothing, so that listing rules does not load pandas or scikit-learn.
"""
