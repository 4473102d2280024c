"""Teaches prepwise that hour 23 lies next to hour 0, and about a model of our own.

prepwise imports this module in every command, so the heavy parts are named here and imported when used.
"""

from pathlib import Path

from prepwise.extend import Entry, Extension, Fact, Family, Measure


def is_hour_column(column):
    return column.dtype.kind in "iuf" and "hour" in column.name.lower() and column.dropna().between(0, 24).all()


EXTENSION = Extension(
    "hours",
    facts=[Measure(Fact("column.hour_of_day", "bool", "The column holds hours of the day."), is_hour_column)],
    steps=[
        Entry(
            "circle",
            slots=("expand",),
            summary="The sine and cosine of a value that repeats every `period`.",
            factory="prepwise_hours.parts:Circle",
            params={"period": 24.0},
        )
    ],
    families=[
        Family(
            "smoother", classes=["prepwise_hours.parts.KernelSmoother"], regressor="prepwise_hours.parts:KernelSmoother"
        )
    ],
    packs={"hours": Path(__file__).parent / "hours.yaml"},
)
