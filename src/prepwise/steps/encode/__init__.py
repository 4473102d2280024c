"""Steps that encode categories and text as numbers."""
