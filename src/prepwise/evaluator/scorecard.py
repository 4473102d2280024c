"""Render an evaluation as a document."""

import pandas as pd

from prepwise.evaluator.display import format_number
from prepwise.evaluator.treatments import TREATMENT_NAMES
from prepwise.render.document import Block, Heading, Line, Paragraph, Table, make_bullets, make_section
from prepwise.validation.baselines import PLAIN, PLAIN_PREPROCESSING, TEXTBOOK
from prepwise.validation.candidates import ADVICE
from prepwise.validation.results import CrossValidationResult, describe_comparison
from prepwise.validation.trial import SEARCH

_DEFINITIONS = {
    ADVICE: "the model with the preprocessing that the rules select on each fold's training rows.",
    PLAIN: f"the same model with {PLAIN_PREPROCESSING}.",
    TEXTBOOK: "median imputation, standardization and one-hot encoding; integer codes for naive Bayes.",
    SEARCH: "the treatment that cross-validation on each fold's training rows selects.",
    "none": "only median imputation and integer codes. It is one of 20 treatments, combinations of scaling and "
    "encoding. The best in hindsight is selected on the test rows, so its score is optimistic.",
}
_GAIN_DEFINITION = "advice's gain: how much better the advice scores; negative if it is worse."


def render_scorecard(
    result: CrossValidationResult, summary: pd.DataFrame, title: str, show_all_treatments: bool
) -> list[Block]:
    """Return a section for each model in `summary`, with a conclusion, the scores and the failed fits.

    The definitions of the baselines come last.
    """
    direction = "lower" if result.metrics[0].sign < 0 else "higher"
    blocks: list[Block] = [
        Heading(title, 1),
        Paragraph(f"Mean {result.metric} ({direction} is better) over {result.protocol}."),
    ]
    for model, model_summary in summary.iterrows():
        model_table = result.table.loc[model]
        blocks += [
            Heading(model),
            Paragraph(_describe_summary(model_summary, model_table, result)),
            _render_scores(model_table, result.metric, model_summary["best_treatment"], show_all_treatments),
            *render_failures(model_table),
        ]
    candidates = set(result.scores["contender"])
    definitions = [f"{name}: {text}" for name, text in _DEFINITIONS.items() if name in candidates]
    return [*blocks, *make_section("Definitions", make_bullets([*definitions, _GAIN_DEFINITION]))]


def render_failures(model_table: pd.DataFrame, label: str = "Failed") -> list[Block]:
    """Return one paragraph for each distinct error in `model_table`, naming the candidates that raised it."""
    by_error = model_table[model_table["failures"] > 0].groupby("error", sort=False)
    return [Paragraph(f"{label}: {', '.join(rows.index)}. {error}") for error, rows in by_error]


def _describe_summary(summary: pd.Series, model_table: pd.DataFrame, result: CrossValidationResult) -> str:
    if pd.isna(summary[ADVICE]):
        return "The advice has no score."
    sentences = [describe_comparison(model_table.loc[PLAIN], result.metric)] if PLAIN in model_table.index else []
    error_removed, regret = summary["error_removed"], summary["regret"]
    if not pd.isna(error_removed) and error_removed:
        direction = "worse" if error_removed < 0 else "better"
        sentences.append(f"Its {result.loss} is {abs(error_removed):.1%} {direction}.")
    if regret == 0:
        sentences.append("The advice ranks 1 against the 20 treatments, equal to the best in hindsight.")
    elif not pd.isna(regret):
        relative_regret = "" if pd.isna(summary["relative_gap"]) else f" ({abs(summary['relative_gap']):.2%})"
        direction = "worse" if regret > 0 else "better"
        significance = "not significant" if summary["within_noise"] else "significant"
        sentences.append(
            f"The advice ranks {summary['rank']:.0f} against the 20 treatments, {abs(regret):.3g}{relative_regret} "
            f"{direction} than the best in hindsight. The difference is {significance}."
        )
    return " ".join(sentences) or "The table compares the advice with the other candidates."


def _render_scores(model_table: pd.DataFrame, metric: str, best_treatment: str, show_all_treatments: bool) -> Table:
    rows: list[list[Line]] = []
    for name, row in model_table.iterrows():
        is_minor_treatment = name in TREATMENT_NAMES and name not in ("none", best_treatment)
        if is_minor_treatment and not show_all_treatments:
            continue
        difference = "" if name == ADVICE else format_number(row["advice_lead"], "+.3g")
        if difference and row["advice_lead"] and row["within_noise"]:
            difference += " (not significant)"
        rows.append(
            [
                f"{name} (best in hindsight)" if name == best_treatment else name,
                "failed" if row["failures"] else format_number(row[metric]),
                format_number(row["spread"], ".2g"),
                format_number(row["rank"], "d"),
                format_number(row["seconds"], ".3f"),
                difference,
            ]
        )
    return Table(["candidate", metric, "std", "rank", "seconds", "advice's gain"], rows)
