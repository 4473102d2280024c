"""Steps that apply a linear map to the features."""
