"""Code shared by the SQL and ONNX exports: reader constants, calendar arithmetic, models and the support check."""
