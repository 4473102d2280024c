"""Related tables: key matching, and point-in-time aggregates that never read a row from the future."""
