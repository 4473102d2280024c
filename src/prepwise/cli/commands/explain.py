"""`prepwise explain`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from prepwise.cli import options
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output import print_document, print_file
from prepwise.errors import UsageError, format_unknown_name

if TYPE_CHECKING:
    from prepwise.advice import Advice

WhatIf = Annotated[
    list[str] | None,
    typer.Option(
        "--what-if",
        metavar="NAME=VALUE",
        help="Show what changes with another model, task, rules, portable, interpretable, fact or threshold.",
    ),
]


def explain_advice(
    file: options.File,
    target: options.Target,
    model: options.Model,
    *,
    column: Annotated[str | None, typer.Option("--column", "-c", help="Explain this column alone.")] = None,
    why_not: Annotated[str | None, typer.Option("--why-not", metavar="STEP", help="A step or a role.")] = None,
    what_if: WhatIf = None,
    fit: Annotated[bool, typer.Option("--fit", help="Fit the pipeline, and add what it learned.")] = False,
    depth: Annotated[Literal["brief", "normal", "full"], typer.Option("--depth")] = "normal",
    output_format: Annotated[Literal["text", "markdown", "json", "csv", "html"], typer.Option("--format")] = "text",
    portable: options.Portable = False,
    advice_options: options.AdviceOptions,
    file_options: options.TrainingFileOptions,
) -> None:
    """Say why a column gets its steps, why not another, and what would change them."""
    from prepwise import advisor
    from prepwise.explain import explanation
    from prepwise.explain.inputs import fit_pipeline

    questions = [flag for flag, value in (("--why-not", why_not), ("--what-if", what_if), ("--fit", fit)) if value]
    if what_if and len(questions) > 1:
        raise UsageError(f"ask one question at a time, not {' and '.join(questions)}")
    if output_format == "csv" and (why_not or what_if):
        raise UsageError(f"{questions[0]} has no csv format; use text, markdown, json or html")
    X, y = options.read_training_data(file, target, file_options)
    advice = advisor.advise(X, y, model, portable=portable, **advice_options.to_keywords())
    notes = X.attrs.get("notes", ())
    fitted = fit_pipeline(advice.pipeline(), advice, X, y) if fit else None

    if output_format == "html" and not (column or why_not or what_if):
        print_file(
            advice.to_html(fitted=fitted, data=(X, y), name=None if file == "-" else Path(file).name, notes=notes)
        )
        return
    answer: Any
    if why_not:
        answer = advice.why_not(column, why_not, fitted=fitted)
    elif what_if:
        answer = advice.what_if(column=column, **_parse_what_if(advice, what_if))
    else:
        answer = explanation.explain(advice, column, fitted=fitted, data=X if fit else None, depth=depth, notes=notes)
    if output_format in ("text", "markdown"):
        print_document(answer.to_blocks(), output_format)
    else:
        print_file(getattr(answer, f"to_{output_format}")())


def _parse_what_if(advice: "Advice", values: list[str]) -> dict[str, Any]:
    """Return keywords for `Advice.what_if` from the values of `--what-if`."""
    from prepwise.rules.loader import load_rules

    keywords: dict[str, Any] = {"facts": {}, "thresholds": {}}
    pairs = dict(options.parse_pairs(values, "--what-if", "NAME=VALUE"))
    pack = load_rules(pairs.get("rules", advice.pack))
    for name, text in pairs.items():
        if name in ("model", "task", "rules"):
            keywords[name] = text
        elif name in ("portable", "interpretable"):
            keywords[name] = _parse_bool(name, text)
        elif fact := pack.facts.get(name):
            parse_value = {"bool": _parse_bool, "int": _parse_float, "float": _parse_float}.get(fact.type)
            keywords["facts"][name] = parse_value(name, text) if parse_value else text
        elif name.removeprefix("$") in pack.pack.thresholds:
            keywords["thresholds"][name] = _parse_float(name, text)
        else:
            valid_names = ["model", "task", "rules", "portable", "interpretable", *pack.pack.thresholds, *pack.facts]
            raise UsageError(format_unknown_name("name to change", name, valid_names))
    return keywords


def _parse_bool(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise UsageError(f"--what-if: {name} must be true or false, not {text!r}")
    return text.lower() == "true"


def _parse_float(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"--what-if: {name} must be a number, not {text!r}") from None


def register(app: typer.Typer) -> None:
    app.command("explain")(expand_option_groups(explain_advice))
