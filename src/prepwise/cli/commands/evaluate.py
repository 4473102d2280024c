"""`prepwise evaluate`"""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from prepwise.cli import options
from prepwise.cli.corpus_options import (
    ExecutionOptions,
    Folds,
    split_names,
)
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output import print_document, print_file
from prepwise.cli.output_files import check_outputs, format_csv, write_output


def evaluate_advice(
    file: options.File,
    target: options.Target,
    model: Annotated[
        list[str],
        typer.Option("--model", "-m", help="A family, lightgbm, xgboost or catboost. Join several by commas."),
    ],
    *,
    metric: Annotated[
        list[str] | None, typer.Option("--metric", help="A metric or a scikit-learn scorer. The first ranks.")
    ] = None,
    weight: options.Weight = None,
    objective: options.Objective = None,
    folds: Folds = 5,
    repeats: Annotated[int, typer.Option("--repeats", min=1, help="Rounds of folds, or 70/30 splits.")] = 1,
    protocol: Annotated[
        Literal["folds", "paper"], typer.Option(help="paper: 70/30, with a grid search of the hyperparameters.")
    ] = "folds",
    search: Annotated[bool, typer.Option(help="Also pick a treatment on the training rows.")] = True,
    treatments: Annotated[bool, typer.Option(help="Score the textbook and the 20, besides the plain baseline.")] = True,
    show_all: Annotated[bool, typer.Option("--all", help="List every treatment, not only the best.")] = False,
    output_format: Annotated[Literal["text", "markdown", "html", "json", "csv"], typer.Option("--format")] = "text",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write every fold's scores as CSV.")] = None,
    heatmap: Annotated[Path | None, typer.Option(help="Draw treatments by models, as .png, .svg or .pdf.")] = None,
    portable: options.Portable = False,
    execution: ExecutionOptions,
    advice_options: options.AdviceOptions,
    file_options: options.TrainingFileOptions,
) -> None:
    """Score the advice against the plain baseline, the textbook and a search over the paper's 20 treatments."""
    from prepwise import evaluator
    from prepwise.evaluator.parallel import cluster

    check_outputs(
        [file, *advice_options.input_paths],
        output,
        chart=heatmap,
        rules=[advice_options.rules],
        resume=execution.resume,
    )
    X, y = options.read_training_data(file, target, file_options)
    keywords = advice_options.to_keywords()
    weights = options.pop_weights(X, weight, keywords)
    models = {name: options.make_objective_model(name, objective, advice_options.seed) for name in split_names(model)}
    with cluster(execution.scheduler):
        evaluation = evaluator.evaluate(
            X,
            y,
            models,
            sample_weight=weights,
            name=None if file == "-" else Path(file).name,
            scoring=split_names(metric) or None,
            cv=folds,
            repeats=repeats,
            protocol=protocol,
            search=search,
            treatments=treatments,
            portable=portable,
            **keywords,
            **execution.to_keywords(),
        )
    if output_format == "json":
        frames = {"summary": evaluation.summary.reset_index(), "table": evaluation.to_frame()}
        records = {name: json.loads(frame.to_json(orient="records")) for name, frame in frames.items()}
        print_file(json.dumps({"metric": evaluation.metric, "protocol": evaluation.protocol, **records}, indent=2))
    elif output_format == "csv":
        print_file(format_csv(evaluation.to_frame()))
    else:
        print_document(evaluation.to_blocks(show_all), output_format)
    if output:
        write_output(output, format_csv(evaluation.scores))
    if heatmap:
        write_output(heatmap, evaluation.heatmap())


def register(app: typer.Typer) -> None:
    app.command("evaluate")(expand_option_groups(evaluate_advice))
