"""Profilers compute facts from tables, targets and models. They make no decisions."""
