"""`prepwise export`"""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from prepwise.cli import options
from prepwise.cli.output_files import check_outputs
from prepwise.errors import PrepwiseWarning, UsageError

Only = Literal["features", "prediction"] | None


def export_pipeline(
    saved: options.Saved,
    output_format: Annotated[Literal["json", "sql", "onnx"], typer.Option("--format")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file. By default, stdout.")] = None,
    only: Annotated[Only, typer.Option(help="Leave out the model, or in SQL the features.")] = None,
    table: Annotated[str | None, typer.Option(help="The table that SQL reads. By default, the name of SAVED.")] = None,
    dialect: Annotated[str | None, typer.Option(help="duckdb (the default), postgres or spark.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option("--keep", "--key", metavar="COL", help="A column for SQL to carry. Repeat it.")
    ] = None,
) -> None:
    """Write a saved pipeline as JSON, as one SELECT, or as an ONNX model.

    Each holds the features. SQL and ONNX also hold a linear model or trees.
    """
    from prepwise.core.atomic_write import write_atomically
    from prepwise.frozen import freeze
    from prepwise.persistence.archive import load

    output = None if output == Path("-") else output
    check_outputs([saved], output)
    if output_format != "sql" and (table or dialect or keep or only == "prediction"):
        raise UsageError("--table, --dialect, --keep and --only prediction need --format sql")
    if output_format == "onnx" and output is None and sys.stdout.isatty():
        raise UsageError("an ONNX model is binary; name a file with --output")
    fitted = load(saved, model=output_format != "json" and only != "features")
    if output_format == "json":
        content = f"{freeze(fitted).to_json()}\n".encode()
    elif output_format == "sql":
        content = f"{_export_sql(fitted, only, table or Path(saved).stem, dialect or 'duckdb', keep or [])}\n".encode()
    else:
        content = _export_onnx(fitted).SerializeToString()
    if output is None:
        sys.stdout.buffer.write(content)
        return
    with write_atomically(output) as temporary_path:
        temporary_path.write_bytes(content)


def _export_sql(fitted: Any, only: Only, table: str, dialect: str, keep: list[str]) -> str:
    from prepwise.adapters.sql.query import to_sql
    from prepwise.frozen import freeze
    from prepwise.models.export_errors import ModelExportError

    try:
        return to_sql(fitted, table, dialect, keep=keep, features=only is None)
    except ModelExportError as error:
        if only == "prediction":
            raise
        _warn_features_only(fitted, error.cause)
        return freeze(fitted).to_sql(table, dialect, keep=keep)


def _export_onnx(fitted: Any) -> Any:
    from prepwise.adapters.onnx.model import to_onnx
    from prepwise.frozen import freeze
    from prepwise.models.export_errors import ModelExportError

    try:
        return to_onnx(fitted)
    except ModelExportError as error:
        _warn_features_only(fitted, error.cause)
        return freeze(fitted).to_onnx()


def _warn_features_only(fitted: Any, cause: str) -> None:
    if "model" in fitted.named_steps:
        warnings.warn(f"{cause}, so the export holds the features alone", PrepwiseWarning, stacklevel=2)


def register(app: typer.Typer) -> None:
    app.command("export")(export_pipeline)
