"""`prepwise drift`"""

import sys
from typing import Annotated, Literal

import typer

from prepwise.cli import options
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output import print_document, print_file
from prepwise.cli.related_options import RelatedFiles, bind_related
from prepwise.core.text import escape_control_characters


def report_drift(
    saved: options.Saved,
    file: options.File,
    *,
    rules: Annotated[str, typer.Option("--rules", help="A pack that extends drift, by name or path.")] = "drift",
    output_format: Annotated[Literal["text", "markdown", "json", "html"], typer.Option("--format")] = "text",
    seed: options.Seed = 0,
    related: RelatedFiles = None,
    file_options: options.FileOptions,
) -> None:
    """Compare a file's rows with those that a saved pipeline was trained on.

    Exits 1 on a warning.
    """
    from prepwise.data.files.batches import normalize_number_strings, read_batches
    from prepwise.data.files.sampling import Sampler
    from prepwise.data.tables.matching import get_training_names
    from prepwise.errors import FormatError
    from prepwise.monitoring.drift import MAX_ROWS, drift
    from prepwise.persistence.archive import load
    from prepwise.rules.loader import load_rules

    pack = load_rules(rules)
    try:
        fitted = load(saved)
    except FormatError as error:
        fitted = load(saved, model=False)
        print(f"Columns are ranked without the model: {escape_control_characters(error)}", file=sys.stderr)
    fitted = bind_related(fitted, related)
    frozen, sampler = fitted["columns"].frozen_, Sampler(MAX_ROWS, seed)
    with read_batches(file, frozen.used_columns, **file_options.to_keywords()) as batches:
        required_columns = frozen.get_required_columns(batches.names)
        table = sampler.sample_batches(batch.select(required_columns) for batch in batches.iter_decoded_tables())
    options.print_read_notes(batches.notes, len(table), sampler.seen_row_count)
    table = table.rename_columns(get_training_names(required_columns, frozen.columns))
    table = normalize_number_strings(table, fitted["columns"].profile_.numeric_category_columns)
    result = drift(fitted, table, rules=pack, random_state=seed)
    if output_format == "json":
        print_file(result.to_json())
    else:
        print_document(result.to_blocks(), output_format)
    raise typer.Exit(0 if result.passed else 1)


def register(app: typer.Typer) -> None:
    app.command("drift")(expand_option_groups(report_drift))
