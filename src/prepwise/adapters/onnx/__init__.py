"""Exports fitted features, and optionally the model, as an ONNX graph of standard operators on doubles."""
