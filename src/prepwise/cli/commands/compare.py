"""`prepwise compare`"""

from pathlib import Path
from typing import Annotated

import typer

from prepwise.cli import options
from prepwise.cli.corpus_options import (
    Corpus,
    CorpusOptions,
    ExecutionOptions,
    Loss,
)
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output import print_document
from prepwise.cli.output_files import check_outputs, format_csv, write_output


def compare_on_corpus(
    corpus: Corpus,
    *,
    rules: options.Rules = "default",
    skrub: Annotated[bool, typer.Option("--skrub", help="Score skrub's tabular_pipeline too.")] = False,
    loss: Loss = False,
    output_format: options.DocumentFormat = "text",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write each (dataset, model) pair's scores as CSV.")
    ] = None,
    corpus_options: CorpusOptions,
    execution: ExecutionOptions,
) -> None:
    """Score the advice against the plain baseline, the textbook and the best of 20, on a directory of tables."""
    from prepwise.evaluator import standings
    from prepwise.evaluator.parallel import cluster

    check_outputs([corpus], output, rules=[rules], resume=execution.resume)
    with cluster(execution.scheduler):
        result = standings.compare(
            corpus, rules=rules, skrub=skrub, loss=loss, **corpus_options.to_keywords(), **execution.to_keywords()
        )
    print_document(result.to_blocks(), output_format)
    if output:
        write_output(output, format_csv(result.pair_scores.reset_index()))


def register(app: typer.Typer) -> None:
    app.command("compare")(expand_option_groups(compare_on_corpus))
