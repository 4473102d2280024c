"""Facts about how a column relates to those that the user excluded."""

from prepwise.core.facts.declaration import Fact, make_fraction_fact

PROXY_FACTS = (
    Fact(
        "column.stands_in_for",
        "text",
        "The excluded column that this one shares the most variance with.",
        optional=True,
    ),
    make_fraction_fact(
        "column.stand_in_share", "Fraction of the variance of one of the two columns that the other explains."
    ),
)
