"""`prepwise select`"""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from prepwise.cli import options
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output import print_document
from prepwise.cli.output_files import check_outputs, format_csv, write_output
from prepwise.core.text import format_fact_value
from prepwise.errors import UsageError
from prepwise.render.document import Table

_METHOD_HELP = (
    "anova, chi2, mutual_information, copula_entropy, dcor, dhsic, pearson, spearman, kendall, "
    "correlations (those three against thresholds) or variance."
)


def select_columns(
    file: options.File,
    target: options.Target,
    *,
    method: Annotated[str, typer.Option(help=_METHOD_HELP)] = "mutual_information",
    count: Annotated[int | None, typer.Option("--count", "-k", min=1, help="Keep this many columns.")] = None,
    threshold: Annotated[float | None, typer.Option(help="Keep the columns that reach this score.")] = None,
    thresholds: Annotated[
        tuple[float, float, float] | None, typer.Option(help="For correlations: Pearson's, Spearman's and Kendall's.")
    ] = None,
    output_format: Annotated[Literal["text", "json", "csv"], typer.Option("--format")] = "text",
    chart: Annotated[Path | None, typer.Option(help="Draw the ranking, as .png, .svg or .pdf.")] = None,
    task: options.Task = None,
    role: options.Roles = None,
    missing: options.Missing = None,
    seed: options.Seed = 0,
    file_options: options.TrainingFileOptions,
) -> None:
    """Rank the columns by how strongly they depend on the target, and keep the strongest."""
    import pandas as pd

    from prepwise import dependence
    from prepwise.advisor import advise
    from prepwise.core.plan import Declared
    from prepwise.explain.inputs import select_labelled_rows

    if thresholds and method != "correlations":
        raise UsageError("--thresholds goes with --method correlations; other methods take --threshold")
    check_outputs([file], chart=chart)
    X, y = options.read_training_data(file, target, file_options)
    roles, sentinels = options.parse_roles(role), options.parse_sentinels(missing)
    # The rules distinguish an identifier or a postcode from a continuous value.
    advice = advise(X, y, "linear", rules="base", task=task, roles=roles, missing=sentinels)
    if advice.plan.target_declared != Declared():
        sentinels.pop(str(y.name), None)
        X, y = select_labelled_rows(advice, X, y)
    scores = dependence.score(
        X,
        y,
        method,
        task=advice.plan.task,
        roles=advice.roles | roles,
        missing=sentinels,
        thresholds=thresholds or dependence.CORRELATION_THRESHOLDS,
        random_state=seed,
    )
    selected_columns, notes = set(dependence.chosen(scores, count, threshold)), scores.attrs["notes"]
    ranked = scores.sort_values(ascending=False, kind="stable")
    rows = [(name, value, name in selected_columns, notes.get(name, "")) for name, value in ranked.items()]
    frame = pd.DataFrame(rows, columns=["column", "score", "kept", "note"])
    if output_format == "json":
        # JSON has no infinity, which is the F statistic of a column that determines the target.
        columns = json.loads(frame.assign(score=frame["score"].clip(upper=1e308)).to_json(orient="records"))
        print(json.dumps({"method": method, "unit": scores.attrs["unit"], "columns": columns}, indent=2))
    elif output_format == "csv":
        print(format_csv(frame), end="")
    else:
        formatted_rows = (
            (name, "" if pd.isna(value) else format_fact_value(value), "yes" * is_selected, note)
            for name, value, is_selected, note in rows
        )
        print_document([Table(["column", scores.attrs["unit"], "kept", "note"], list(formatted_rows))], output_format)
    if chart:
        write_output(chart, dependence.chart(scores, selected_columns))


def register(app: typer.Typer) -> None:
    app.command("select")(expand_option_groups(select_columns))
