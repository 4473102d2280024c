"""Statistics and estimators that several steps use."""
