"""Facts that compare a column of new rows with the training rows. Only `prepwise.drift` measures them.

Each p-value tests whether both samples come from one distribution, with a Bonferroni correction for the column count.
"""

from prepwise.core.facts.declaration import make_fraction_fact, make_optional_fact

DRIFT_FACTS = (
    make_optional_fact(
        "column.drift_reading",
        "choice",
        "What is compared: numbers, dates, categories, the lengths of texts, or the signs in a sparse column.",
        choices=("numbers", "dates", "levels", "lengths", "signs"),
    ),
    make_optional_fact(
        "column.drift_counts_time", "bool", "The column holds dates, or numbers such as years that measure time."
    ),
    make_fraction_fact("column.drift_gaps_before", "Fraction of training rows whose value is missing or unparseable."),
    make_fraction_fact("column.drift_gaps_after", "Fraction of new rows whose value is missing or unparseable."),
    make_optional_fact(
        "column.drift_gaps_change", "float", "The missing fraction in new rows minus that in training.", low=-1, high=1
    ),
    make_fraction_fact("column.drift_gaps_p", "The p-value of the change in the missing fraction."),
    make_fraction_fact("column.drift_outside", "Fraction of the new numbers that lie outside the training range."),
    make_fraction_fact("column.drift_outside_p", "The p-value of that fraction."),
    make_fraction_fact("column.drift_unseen", "Fraction of the new values whose category is unseen in training."),
    make_fraction_fact(
        "column.drift_unseen_excess", "That fraction, minus the fraction expected from the rare categories in training."
    ),
    make_fraction_fact("column.drift_unseen_p", "The p-value of that excess."),
    make_fraction_fact(
        "column.drift_shift",
        "The largest change in the frequency of any range of values (Kuiper's statistic), or of any set of known "
        "categories (the total variation distance).",
    ),
    make_fraction_fact("column.drift_shift_p", "The p-value of the shift."),
    make_fraction_fact(
        "column.drift_bin_before", "The training frequency of the category or range that changed most significantly."
    ),
    make_fraction_fact("column.drift_bin_after", "Its frequency in the new rows."),
    make_fraction_fact("column.drift_bin_change", "The absolute difference of those two frequencies."),
    make_fraction_fact("column.drift_bin_ratio", "The smaller of those two frequencies over the larger."),
    make_fraction_fact("column.drift_bin_p", "The p-value of that change."),
    make_optional_fact(
        "column.drift_calendar_part", "bool", "In training, the column repeated a calendar part of a date column."
    ),
    make_optional_fact(
        "column.drift_direction",
        "choice",
        "The direction of the shift.",
        choices=("higher", "lower", "more spread out", "less spread out"),
    ),
    make_fraction_fact(
        "column.drift_importance",
        "The column's fraction of the prediction change when columns are resampled from training, one at a time. "
        "Unknown without a model, and beyond the 50 columns that changed most.",
    ),
)
