"""Splits, metrics and cross-validation, shared by the report and the evaluator."""
