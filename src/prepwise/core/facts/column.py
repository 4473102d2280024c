"""Facts about one column. Fractions are relative to the non-missing values, unless stated otherwise."""

from prepwise.core.facts.declaration import ROLES, Fact, make_fraction_fact, make_optional_fact

STORAGE_TYPES = ("number", "boolean", "text", "category", "datetime", "duration")

COLUMN_FACTS = (
    Fact("column.name", "text", "The column's name."),
    Fact(
        "column.name_hint",
        "choice",
        "What the words of the name suggest: a key, a code, an amount, a date, a coordinate, or nothing.",
        choices=("key", "code", "amount", "date", "coordinate", "none"),
        derived=True,
        default="none",
    ),
    make_optional_fact(
        "column.loose_name", "bool", "The hint of a code is based on a generic last word, as in visits_store."
    ),
    Fact("column.storage", "choice", "The column's storage type in the table.", choices=STORAGE_TYPES),
    Fact(
        "column.declared_order", "bool", "The column is an ordered categorical, or its categories were given in order."
    ),
    Fact("column.declared_format", "bool", "The order of day and month, or the decimal separator, was declared."),
    make_optional_fact(
        "column.private", "bool", "It was declared an identifier or excluded, so no fact reveals its values."
    ),
    Fact("column.present", "int", "Number of non-missing values.", low=0),
    make_fraction_fact(
        "column.missing_share",
        "Fraction of all rows that are empty, infinite or a missing-value token.",
        optional=False,
    ),
    make_fraction_fact(
        "column.placeholder_share",
        "Fraction of all rows with a missing-value token, or a detected or declared sentinel value.",
    ),
    make_optional_fact(
        "column.sentinel", "float", "A sentinel value such as -999, which lies far outside the other values."
    ),
    make_optional_fact("column.sentinels", "int", "Number of distinct sentinel values.", low=1),
    # Categories
    Fact(
        "column.distinct",
        "int",
        "Number of distinct values, ignoring surrounding whitespace and the letter case of rare values.",
        low=0,
    ),
    make_fraction_fact("column.distinct_share", "Ratio of distinct values to non-missing values."),
    make_optional_fact("column.rows_per_level", "float", "Ratio of non-missing values to distinct values.", low=1),
    make_optional_fact("column.rare_levels", "int", "Distinct values that occur fewer than five times.", low=0),
    make_fraction_fact("column.rare_share", "Fraction of values that occur fewer than five times."),
    make_fraction_fact("column.top_share", "Relative frequency of the most common value."),
    make_optional_fact(
        "column.ordered_words", "bool", "The categories have a known order: low to high, number words, or ranges."
    ),
    make_optional_fact("column.close_levels", "bool", "Some categories differ only in case or in leading zeros."),
    # Text
    make_optional_fact("column.words", "float", "Mean number of words in a distinct value.", low=0),
    make_optional_fact("column.width", "int", "Number of characters, if all values have the same length.", low=1),
    make_optional_fact(
        "column.stems", "int", "Distinct values once digits are removed, among up to 1,000 of them.", low=1
    ),
    make_optional_fact("column.zero_padded", "bool", "Some values are integers written with a leading zero."),
    make_optional_fact(
        "column.bare_digits", "bool", "Every value that is a number is an integer with no unit or separator."
    ),
    # Parsing
    make_fraction_fact("column.number_share", "Fraction of values that parse as numbers."),
    make_optional_fact(
        "column.stray_levels",
        "int",
        "Distinct values that do not parse as numbers, or as dates if more values are dates.",
        low=0,
    ),
    make_optional_fact("column.units", "int", "Number of mutually inconvertible units or currencies.", low=0),
    make_optional_fact(
        "column.marks",
        "choice",
        "The numbers' affixes: plain if they are dropped or are one of % k M bn, and converted if they need more.",
        choices=("plain", "converted"),
    ),
    make_optional_fact(
        "column.ambiguous_decimal", "bool", "Values such as 1,234 could have a decimal or a thousands separator."
    ),
    make_optional_fact("column.decimal_comma", "bool", "The numbers are written with a decimal comma."),
    make_optional_fact(
        "column.durations", "bool", "The numbers are written as durations or times of day, such as 1:30."
    ),
    make_optional_fact(
        "column.ambiguous_clock", "bool", "Beside 1:02:15, the value 12:40 could start with hours or minutes."
    ),
    make_optional_fact("column.bounds", "bool", "Some values are bounds such as <10, and are parsed as that number."),
    make_fraction_fact("column.date_share", "Fraction of values that parse as dates."),
    make_optional_fact("column.ambiguous_order", "bool", "The dates parse equally well day first and month first."),
    make_optional_fact("column.zoned", "bool", "The timestamps have a time zone other than UTC."),
    make_optional_fact("column.day_first", "bool", "The dates are parsed with the day before the month."),
    make_optional_fact(
        "column.compact_dates", "bool", "The numbers parse as dates: as in 20240131, or by their epoch."
    ),
    make_optional_fact(
        "column.ambiguous_century", "bool", "The years have two digits, and could lie in another century."
    ),
    make_optional_fact(
        "column.epoch",
        "choice",
        "The unit in which the numbers would be recent timestamps: spreadsheet days, or a unit of Unix time.",
        choices=("days", "seconds", "milliseconds", "microseconds", "nanoseconds"),
    ),
    make_optional_fact(
        "column.listing",
        "choice",
        "The values are lists of items: tags, or numbers such as a pair of coordinates.",
        choices=("tags", "numbers"),
    ),
    # Numbers: the parsed values, or the ranks of ordered categories
    make_optional_fact("column.whole", "bool", "Every number is an integer."),
    make_optional_fact("column.min", "float", "The smallest number."),
    make_optional_fact("column.max", "float", "The largest number."),
    make_optional_fact("column.range", "float", "The maximum minus the minimum.", low=0),
    make_optional_fact("column.magnitude", "float", "The largest absolute value.", low=0),
    make_optional_fact("column.relative_range", "float", "The range divided by the magnitude.", low=0, high=2),
    make_fraction_fact("column.density", "For integers, the fraction of those between the extremes that occur."),
    make_optional_fact("column.sign", "choice", "The numbers' signs.", choices=("positive", "nonnegative", "signed")),
    make_optional_fact("column.mean", "float", "The mean."),
    make_optional_fact("column.variance", "float", "The variance.", low=0),
    make_optional_fact("column.skewness", "float", "The third standardised moment."),
    make_optional_fact("column.abs_skewness", "float", "The absolute value of the skewness.", low=0),
    make_optional_fact("column.kurtosis", "float", "Excess kurtosis: 0 for a normal distribution.", low=-2),
    make_fraction_fact("column.zero_share", "Fraction of the numbers that are 0."),
    make_fraction_fact(
        "column.outlier_share", "Fraction of the numbers over 1.5 interquartile ranges beyond the quartiles."
    ),
    # Relations to other columns
    make_optional_fact(
        "column.subtotal_rows", "int", "Rows that this column labels as totals, and that sum other rows.", low=1
    ),
    make_optional_fact("column.duplicate_of", "text", "Another column that holds the same values."),
    make_optional_fact("column.twin", "text", "The numeric column that this one correlates with most."),
    make_fraction_fact("column.twin_correlation", "The absolute correlation with that column."),
    Fact(
        "column.target_r2",
        "float",
        "Fraction of the variance of a numeric target's ranks that this column alone explains.",
        low=0,
        high=1,
        optional=True,
        findings_only=True,
    ),
    Fact(
        "column.target_purity",
        "float",
        "Fraction of a random guess's errors on the target's classes that this column alone removes.",
        low=0,
        high=1,
        optional=True,
        findings_only=True,
    ),
    # Derived
    Fact("column.role", "choice", "The column's semantic type.", choices=ROLES, derived=True, optional=True),
    Fact("column.skewed", "bool", "The column counts as strongly skewed.", derived=True, default=False),
)

COLUMN_RELATIONS = (
    ("column.min", "column.max"),
    ("column.min", "column.mean"),
    ("column.mean", "column.max"),
    ("column.max", "column.magnitude"),
    ("column.skewness", "column.abs_skewness"),
    ("column.rare_levels", "column.distinct"),
    ("column.stray_levels", "column.distinct"),
    ("column.distinct", "column.present"),
    ("column.distinct", "table.rows"),
    ("column.present", "table.rows"),
    ("column.placeholder_share", "column.missing_share"),
)
