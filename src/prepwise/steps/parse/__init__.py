"""Steps that parse the raw values of a column."""
