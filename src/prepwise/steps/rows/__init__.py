"""Steps that tell the other steps how the rows depend on each other. They produce no feature."""
