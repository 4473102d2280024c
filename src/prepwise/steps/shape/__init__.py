"""Steps that transform a column's distribution."""
