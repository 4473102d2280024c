"""Steps that scale a column."""
