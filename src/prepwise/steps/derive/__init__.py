"""Steps that derive new features from several parsed columns."""
