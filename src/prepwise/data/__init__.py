"""Read files and data frames into columns, and parse their values."""
