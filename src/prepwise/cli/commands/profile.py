"""`prepwise profile`"""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from prepwise.cli import options
from prepwise.cli.option_groups import expand_option_groups
from prepwise.core.text import escape_control_characters, format_fact_value

if TYPE_CHECKING:
    from prepwise.core.profile import Profile

_DISPLAYED_FACTS = ("storage", "distinct", "missing_share", "min", "max", "skewness", "kurtosis", "outlier_share")


def profile_table(
    file: options.File,
    target: options.Target,
    *,
    output_format: Annotated[Literal["text", "json"], typer.Option("--format", help="json holds every fact.")] = "text",
    missing: options.Missing = None,
    read_as: options.Formats = None,
    file_options: options.TrainingFileOptions,
) -> None:
    """Measure a table's facts, with no rule and no model."""
    from prepwise.profilers import table

    X, y = options.read_training_data(file, target, file_options)
    profile = table.profile(X, y, missing=options.parse_sentinels(missing), formats=options.parse_formats(read_as))
    print(profile.to_json() if output_format == "json" else _format_profile(profile))


def _format_profile(profile: "Profile") -> str:
    rows = [["column", *_DISPLAYED_FACTS]]
    for name, facts in profile.columns.items():
        values = (facts.get(f"column.{fact}") for fact in _DISPLAYED_FACTS)
        rows.append(
            [escape_control_characters(name), *("" if value is None else format_fact_value(value) for value in values)]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(
        [*lines, "", *(f"{fact}: {format_fact_value(value)}" for fact, value in sorted(profile.table.items()))]
    )


def register(app: typer.Typer) -> None:
    app.command("profile")(expand_option_groups(profile_table))
