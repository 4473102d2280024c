"""Facts that indicate personal data or target leakage in a column."""

from functools import partial

from prepwise.core.facts.declaration import Fact, make_fraction_fact, make_optional_fact

_make_target_fact = partial(Fact, optional=True, findings_only=True)
_make_target_fraction_fact = partial(_make_target_fact, low=0, high=1)

PERSONAL_DATA_FACTS = (
    make_optional_fact(
        "column.personal_format",
        "choice",
        "The most common format of a personal identifier among the values.",
        choices=("email", "phone", "card", "iban", "ssn", "ip_address"),
    ),
    make_fraction_fact("column.personal_format_share", "Fraction of the sampled distinct values with that format."),
)

PAIR_FACTS = (
    _make_target_fact("column.pair_partner", "text", "The column that best predicts the target with this one."),
    _make_target_fact(
        "column.pair_operation",
        "choice",
        "The operation that combines the two.",
        choices=("difference", "sum", "ratio", "product"),
    ),
    _make_target_fraction_fact("column.pair_score", "float", "The target_purity or target_r2 of that combination."),
    _make_target_fraction_fact(
        "column.pair_gain", "float", "Fraction of the error of the better column alone that the combination removes."
    ),
)

LEAK_FACTS = (
    *PAIR_FACTS,
    _make_target_fraction_fact(
        "column.target_auc",
        "float",
        "The AUC of this column alone for a binary target. It is measured if target_purity is at least 0.5.",
    ),
    _make_target_fraction_fact(
        "column.outcome_fill_share",
        "float",
        "If values are present only for one class or one tail of the target: the fraction of those rows with one.",
    ),
    make_fraction_fact("column.after_time_share", "Fraction of the dates that are later than the row's time column."),
)
