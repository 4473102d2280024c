"""`prepwise predict`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from prepwise.cli import options
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output_files import check_outputs
from prepwise.cli.related_options import RelatedFiles, bind_related, list_related_paths
from prepwise.errors import UsageError


def predict_file(
    saved: options.Saved,
    file: options.File,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv, .tsv or .parquet file. By default, CSV on stdout.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option("--keep", "--key", metavar="COL", help="Carry this column along. Repeat it.")
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(
            "--param",
            metavar="NAME=VALUE",
            help="A keyword of the model's predict, such as raw_score=true or base_margin=COL. Repeat it.",
        ),
    ] = None,
    related: RelatedFiles = None,
    file_options: options.FileOptions,
) -> None:
    """Predict for each row of a file, or of a directory of Parquet files, in order and in little memory.

    Writes the column `prediction`, and for a classifier `probability_CLASS` for each class. A model with
    several outputs per row gets `prediction_0`, `prediction_1` and so on.
    """
    from prepwise.cli.batch_prediction import iter_predictions
    from prepwise.cli.table_writer import get_table_format, write_tables
    from prepwise.data.files.batches import read_batches
    from prepwise.persistence.archive import load

    params = dict(map(_parse_param, param or ()))
    output = None if output == Path("-") else output
    table_format = get_table_format(output)
    check_outputs([saved, file, *list_related_paths(related)], output)
    fitted = bind_related(load(saved), related)
    columns = list(fitted["columns"].frozen_.used_columns)
    columns += [value for value in params.values() if isinstance(value, str)]  # an offset names a column
    with read_batches(file, columns, keys=keep or (), **file_options.to_keywords()) as batches:
        write_tables(iter_predictions(fitted, batches, keep or [], params), output, table_format)


def _parse_param(text: str) -> tuple[str, Any]:
    """Parse NAME=VALUE, where VALUE is JSON, a Python boolean, or else a string."""
    name, separator, value = text.partition("=")
    if not separator or not name.isidentifier():
        raise UsageError(f"--param must have the form NAME=VALUE, got {text!r}")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except json.JSONDecodeError:
        return name, value


def register(app: typer.Typer) -> None:
    app.command("predict")(expand_option_groups(predict_file))
