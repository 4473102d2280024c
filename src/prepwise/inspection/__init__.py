"""Model inspection in terms of the input columns: importances, Shapley values, partial dependence and formulas."""
