"""Steps that weight features or rows."""
