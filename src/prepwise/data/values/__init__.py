"""Parse the values of a column as numbers, dates, lists, categories or missing values."""
