"""Steps that expand one column into several features."""
