"""Steps that impute or flag missing values."""
