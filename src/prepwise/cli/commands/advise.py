"""`prepwise advise`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from prepwise.cli import options
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output import print_document, print_file
from prepwise.cli.output_files import check_outputs

OutputFormat = Annotated[
    Literal["text", "markdown", "json", "csv", "html", "python"],
    typer.Option("--format", help="html is a report in one file; python, a script that builds the pipeline."),
]


def advise_table(
    file: options.File,
    target: options.Target,
    model: options.Model,
    *,
    output_format: OutputFormat = "text",
    show_all: Annotated[bool, typer.Option("--all", help="Give each column its own row.")] = False,
    portable: options.Portable = False,
    log: options.Log = None,
    advice_options: options.AdviceOptions,
    file_options: options.TrainingFileOptions,
) -> None:
    """Say how to preprocess a table for a model, and why."""
    from prepwise import advisor

    check_outputs([file, *advice_options.input_paths], rules=[advice_options.rules], log=log)
    X, y = options.read_training_data(file, target, file_options)
    advice = advisor.advise(X, y, model, portable=portable, log=log, **advice_options.to_keywords())
    notes = X.attrs.get("notes", ())
    if output_format == "python":
        print_file(advice.to_code())
    elif output_format == "html":
        print_file(advice.to_html(data=(X, y), name=None if file == "-" else Path(file).name, notes=notes))
    elif output_format in ("json", "csv"):
        from prepwise.explain.explanation import explain

        explanation = explain(advice, notes=notes)
        print_file(explanation.to_json() if output_format == "json" else explanation.to_csv())
    else:
        from prepwise.explain.overview import PIPED_WIDTH, build_overview
        from prepwise.render.terminal import to_text

        # On a terminal, the reader has just shown its notes.
        blocks = build_overview(advice, notes=() if sys.stdout.isatty() else notes, show_all=show_all)
        if output_format == "markdown":
            print_document(blocks, output_format)
            return
        print(to_text(blocks, color=True, piped_width=PIPED_WIDTH))
        if sys.stdout.isatty():
            print("\nCorrect an inference with --role COL=ROLE, --task or --missing. For depth, run: prepwise explain")


def register(app: typer.Typer) -> None:
    app.command("advise")(expand_option_groups(advise_table))
