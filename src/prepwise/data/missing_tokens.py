"""Strings that denote a missing value. They are compared case-insensitively."""

# Missing in a column of any type.
UNIVERSAL_MISSING_TOKENS = ("", "?", "n/a", "#n/a", "nan", "null", "<na>")
# Missing in a column of numbers or dates, but valid categories elsewhere. The file readers convert these to null.
READER_MISSING_TOKENS = (*UNIVERSAL_MISSING_TOKENS, "na", ".", "-", r"\n")
# The additional tokens also state why a value is missing, so the file readers preserve them for the profiler to count.
NUMERIC_MISSING_TOKENS = (
    *READER_MISSING_TOKENS,
    *"n.a. n.a none nil nat nd missing unknown -- --- – — .. ... * ** inf +inf -inf".split(),
    *"#value! #div/0! #num! #ref! #name? #null!".split(),
)
