"""Size limits, set well above realistic use. Exceeding one raises a `LimitError`. The reference lists them."""

MAX_COLUMNS = 200_000
MAX_FEATURES = 500_000
MAX_DENSE_VALUES = 250_000_000  # 2 GB of float64, when a sparse table must be made dense
MAX_LINE_CHARACTERS = 50_000_000
MAX_RULE_FILE_BYTES = 5_000_000
MAX_RULE_NESTING = 40
MAX_RULE_NODES = 500_000  # counted after YAML aliases are expanded
MAX_EXTENDS = 20
MAX_SPARSE_SHEET_CELLS = 10_000_000  # in the used range of a worksheet that is almost empty
MAX_PARQUET_FOOTER_BYTES = 150_000_000
MAX_EXPANSION_RATIO = 100  # of a saved file's decompressed size to its size on disk
MAX_EXPANDED_BYTES = 100_000_000  # a saved file may decompress to this size at any ratio
