"""`prepwise reproduce`"""

from pathlib import Path
from typing import Annotated

import typer

from prepwise.cli import options
from prepwise.cli.corpus_options import (
    Corpus,
    Datasets,
    ExecutionOptions,
    Jobs,
    Resume,
    Scheduler,
    split_names,
)
from prepwise.cli.output import print_document
from prepwise.cli.output_files import check_outputs, format_csv, write_output


def reproduce_paper(
    corpus: Corpus,
    quick: Annotated[bool, typer.Option("--quick", help="3 splits of 500 rows, with no grid search.")] = False,
    rules: options.Rules = "paper",
    dataset: Datasets = None,
    repeats: Annotated[int | None, typer.Option(min=1, help="70/30 splits of each dataset; 10 by default.")] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Sample each table down to this many rows.")] = None,
    tune: Annotated[bool | None, typer.Option("--tune/--no-tune", help="Search the hyperparameters.")] = None,
    output_format: options.DocumentFormat = "text",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every metric as CSV.")] = None,
    seed: options.Seed = 0,
    resume: Resume = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Run the experiments of Li & Wu (2022), and set each published claim beside the result."""
    from prepwise.evaluator import paper
    from prepwise.evaluator.parallel import cluster

    check_outputs([corpus], output, rules=[rules], resume=resume)
    with cluster(scheduler):
        reproduction = paper.reproduce(
            corpus,
            quick=quick,
            rules=rules,
            datasets=split_names(dataset),
            repeats=repeats,
            rows=rows,
            tune=tune,
            random_state=seed,
            **ExecutionOptions(resume, jobs).to_keywords(),
        )
    print_document(reproduction.to_blocks(), output_format)
    if output:
        write_output(output, format_csv(reproduction.to_frame()))


def register(app: typer.Typer) -> None:
    app.command("reproduce")(reproduce_paper)
