"""Steps that add interaction and hinge features."""
