"""Options that several commands share, and how they become arguments of the library."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from prepwise.cli.related_options import RelatedDeclarations, list_related_paths, read_related
from prepwise.core.text import escape_control_characters
from prepwise.errors import DataError, UsageError, format_name_list, format_unknown_name

if TYPE_CHECKING:
    import pandas as pd

File = Annotated[
    str, typer.Argument(metavar="FILE", help="A table: CSV, Excel, Parquet, ARFF or JSON Lines; - for stdin.")
]
# A list, since the parser would silently keep only the last of several.
Target = Annotated[
    list[str], typer.Option("--target", "-t", help="The target's name, or its position (-1 is the last).")
]
Model = Annotated[str, typer.Option("--model", "-m", help="linear, svm, knn, bayes, mlp, tree, forest or boosting.")]
Rules = Annotated[str, typer.Option("--rules", help="A pack's name (default, paper), or a path.")]
NoHeader = Annotated[bool, typer.Option("--no-header", help="The first row is data; columns are named 0, 1, 2.")]
Encoding = Annotated[str, typer.Option("--encoding", help="The file's text encoding.")]
Separator = Annotated[str | None, typer.Option("--separator", help="The separator, if it cannot be inferred.")]
Sheet = Annotated[str | None, typer.Option("--sheet", help="The Excel sheet to read.")]
Sample = Annotated[int | None, typer.Option("--sample", min=1, help="Read a uniform sample of this many rows.")]
Task = Annotated[str | None, typer.Option("--task", help="classification or regression; inferred by default.")]
Roles = Annotated[
    list[str] | None,
    typer.Option("--role", metavar="COL=ROLE", help="Declare a role, or ordered categories as in size=S<M<L."),
]
Missing = Annotated[list[str] | None, typer.Option("--missing", metavar="COL=VALUE", help="Declare a sentinel value.")]
Formats = Annotated[
    list[str] | None,
    typer.Option("--read-as", metavar="COL=FORMAT", help="Declare dmy, mdy, decimal_point or decimal_comma."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--override", metavar="COL:SLOT=STEP", help="Set a slot's step. COL * is the table, or every column."),
]
Portable = Annotated[bool, typer.Option("--portable", help="Use only scikit-learn steps.")]
Interpretable = Annotated[bool, typer.Option("--interpretable", help="Tie each feature to one input column.")]
Time = Annotated[
    str | None, typer.Option("--time", metavar="COL", help="New rows come later than these, by this column.")
]
Groups = Annotated[
    str | None, typer.Option("--groups", metavar="COL", help="New rows come from other entities than this column's.")
]
Exclude = Annotated[list[str] | None, typer.Option("--exclude", metavar="COL", help="Never use this column.")]
Monotone = Annotated[
    list[str] | None,
    typer.Option(
        "--monotone", metavar="COL=DIRECTION", help="The prediction is increasing, or decreasing, in this column."
    ),
]
Exportable = Annotated[bool, typer.Option("--exportable", help="Use only steps that SQL and ONNX can run.")]
Weight = Annotated[
    str | None, typer.Option("--weight", metavar="COL", help="Weight the rows by this column, which is not a feature.")
]
Objective = Annotated[
    Literal["poisson", "gamma", "tweedie"] | None,
    typer.Option("--objective", help="Fit a regressor that minimizes this deviance, and score by it."),
]
MaxFeatures = Annotated[int | None, typer.Option(min=1, help="Give the model at most this many features.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The random seed.")]
Saved = Annotated[str, typer.Argument(metavar="SAVED", help="A file from `prepwise fit` or prepwise.save.")]
Log = Annotated[str | None, typer.Option("--log", metavar="FILE", help="Append the decision to this log.")]
DocumentFormat = Annotated[Literal["text", "markdown", "html"], typer.Option("--format")]


@dataclass(frozen=True)
class FileOptions:
    """How a table is read from a file."""

    no_header: NoHeader = False
    encoding: Encoding = "utf-8"
    sheet: Sheet = None
    separator: Separator = None

    def to_keywords(self) -> dict[str, Any]:
        """Return keywords for `read_table` or `read_batches`."""
        return {
            "header": not self.no_header,
            "encoding": self.encoding,
            "sheet": self.sheet,
            "separator": self.separator,
        }


@dataclass(frozen=True)
class TrainingFileOptions(FileOptions):
    """How training rows are read from a file."""

    sample: Sample = None


@dataclass(frozen=True)
class AdviceOptions:
    """The options of every command that calls `advise`."""

    rules: Rules = "default"
    task: Task = None
    role: Roles = None
    missing: Missing = None
    read_as: Formats = None
    override: Overrides = None
    interpretable: Interpretable = False
    time: Time = None
    groups: Groups = None
    related: RelatedDeclarations = None
    exclude: Exclude = None
    monotone: Monotone = None
    exportable: Exportable = False
    max_features: MaxFeatures = None
    seed: Seed = 0

    @property
    def input_paths(self) -> list[str]:
        """The tables that these options name, which no output may overwrite."""
        return list_related_paths(self.related)

    def to_keywords(self) -> dict[str, Any]:
        """Return keywords for `advise`."""
        return {
            "rules": self.rules,
            "task": self.task,
            "roles": parse_roles(self.role),
            "missing": parse_sentinels(self.missing),
            "formats": parse_formats(self.read_as),
            "overrides": _parse_overrides(self.override),
            "interpretable": self.interpretable,
            "time": self.time,
            "groups": self.groups,
            "related": read_related(self.related),
            "exclude": self.exclude,
            "monotone": dict(parse_pairs(self.monotone, "--monotone", "COL=increasing or COL=decreasing")),
            "exportable": self.exportable,
            "max_features": self.max_features,
            "random_state": self.seed,
        }


def read_training_data(
    file: str, target: list[str], options: TrainingFileOptions
) -> tuple["pd.DataFrame", "pd.Series"]:
    """Read `file` and return X and y. The reader's notes are printed to standard error."""
    from prepwise.data.files.batches import read_table_bounded

    if len(set(target)) > 1:
        raise UsageError(f"there must be one target, and --target names {format_name_list(target)}")
    table = read_table_bounded(file, sample=options.sample, **options.to_keywords())
    print_read_notes(table.attrs.get("notes", ()), len(table), table.attrs.get("sampled_from", 0))
    y = table.pop(_resolve_target_name(target[0], list(table.columns)))
    return table, y


def pop_weights(X: "pd.DataFrame", weight: str | None, keywords: dict[str, Any]) -> Any:
    """Remove the column `weight` from `X`, and its declarations from the `keywords` of `advise`. Return its numbers."""
    from pandas.api.types import is_numeric_dtype

    from prepwise.core.plan import Declared
    from prepwise.core.profile import resolve_column_name
    from prepwise.data.tables import parse_target
    from prepwise.profilers.table import profile

    if weight is None:
        return None
    column = X.pop(resolve_column_name(weight, list(X.columns)))
    declarations = {
        option: {weight: keywords[option].pop(weight)}
        for option in ("missing", "formats")
        if weight in keywords[option]
    }
    # Like a target, the column follows the table's decimal separator where its own is ambiguous.
    declared = (
        Declared()
        if is_numeric_dtype(column) and not declarations
        else profile(X, column, **declarations).target_declared
    )
    weights, is_valid = parse_target(column, "regression", declared)
    if invalid_count := int((~is_valid | (weights < 0)).sum()):
        raise DataError(
            f"--weight {weight}: expected non-negative numbers, but {invalid_count:,} values are negative or missing"
        )
    return weights


def make_objective_model(family: str, objective: str | None, seed: int) -> Any:
    """Return the regressor of `family` that minimizes `objective`, or `family` itself if that is None."""
    from prepwise.models.objectives import apply_objective
    from prepwise.profilers.model_family import make_default_model

    return family if objective is None else apply_objective(make_default_model(family, "regression", seed), objective)


def print_read_notes(notes: Iterable[str], row_count: int, file_row_count: int) -> None:
    """Print a reader's notes to standard error, and say so if the rows are a sample of the file's."""
    for note in notes:
        print(escape_control_characters(note), file=sys.stderr)
    if file_row_count > row_count:
        print(f"Read a uniform sample of {row_count:,} of the file's {file_row_count:,} rows.", file=sys.stderr)


def _resolve_target_name(target: str, column_names: list[str]) -> str:
    """Return the column that `target` names exactly, in another letter case, or by position."""
    if target in column_names:
        return target
    matches = [name for name in column_names if name.casefold() == target.strip().casefold()]
    if len(matches) == 1:
        return matches[0]
    if target.removeprefix("-").isdecimal():
        if not -len(column_names) <= int(target) < len(column_names):
            raise UsageError(f"there is no target at position {target}: the table has {len(column_names)} columns")
        return column_names[int(target)]
    if "," in target and all(part.strip() in column_names for part in target.split(",")):
        raise UsageError(f"there must be one target, and {target!r} names several")
    raise UsageError(format_unknown_name("target column", target, column_names))


def parse_pairs(values: list[str] | None, flag: str, syntax: str = "COL=VALUE") -> list[tuple[str, str]]:
    """Split each `key=value` at the last `=`, since a column name may contain one."""
    pairs = []
    for text in values or ():
        key, equals_sign, value = text.rpartition("=")
        if not equals_sign:
            raise UsageError(f"{flag} takes {syntax}, not {text!r}")
        pairs.append((key, value))
    return pairs


def parse_sentinels(values: list[str] | None) -> dict[str, list[str]]:
    """Return the sentinel values that `--missing` declares, by column."""
    sentinels: dict[str, list[str]] = {}
    for column, sentinel in parse_pairs(values, "--missing"):
        sentinels.setdefault(column, []).append(sentinel)
    return sentinels


def parse_formats(values: list[str] | None) -> dict[str, str]:
    return dict(parse_pairs(values, "--read-as", "COL=FORMAT"))


def parse_roles(values: list[str] | None) -> dict[str, Any]:
    """Return each column's role, or its ordered categories where the value is written `S<M<L`."""
    pairs = parse_pairs(values, "--role", "COL=ROLE")
    return {column: role.split("<") if "<" in role else role for column, role in pairs}


def _parse_overrides(values: list[str] | None) -> dict[str, dict[str, Any]]:
    import yaml

    overrides: dict[str, dict[str, Any]] = {}
    for key, value in parse_pairs(values, "--override", "COL:SLOT=STEP"):
        column, colon, slot = key.rpartition(":")
        if not colon:
            raise UsageError(f"--override takes COL:SLOT=STEP, not {f'{key}={value}'!r}")
        try:
            chain = yaml.safe_load(value if value.startswith("[") else f"[{value}]")
        except yaml.YAMLError:
            raise UsageError(f"--override: cannot read the step {value!r}; write it as in a rule file") from None
        overrides.setdefault(column, {})[slot] = chain[0] if len(chain) == 1 else chain
    return overrides
