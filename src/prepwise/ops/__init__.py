"""The fixed set of operations that steps are fitted to, and the interpreter that executes them."""
