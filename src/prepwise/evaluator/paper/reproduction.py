"""The result of `reproduce`, and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from prepwise.evaluator.datasets import Dataset
from prepwise.evaluator.display import HtmlPageMixin, format_number
from prepwise.evaluator.evaluation import Evaluation
from prepwise.evaluator.paper import findings, heart, published
from prepwise.evaluator.paper.verdicts import Claim
from prepwise.evaluator.scorecard import render_failures
from prepwise.render.document import Block, Heading, Line, Paragraph, Table, make_section
from prepwise.validation.candidates import ADVICE

_SELECTION_METRICS = ["accuracy", "precision", "recall", "auc"]


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(HtmlPageMixin):
    """`treatments` and `selections` hold an evaluation by dataset. `reductions` lists differences from a full run."""

    datasets: Mapping[str, Dataset]
    treatments: Mapping[str, Evaluation]
    selections: Mapping[str, Evaluation]
    pack_name: str
    reductions: Sequence[str]

    @property
    def claims(self) -> list[Claim]:
        """The claims that the available datasets can test, in the paper's order."""
        # The two versions of Heart Disease hold the same patients, so only the first is used.
        heart_names = [name for name in published.HEART_DATASETS if name in self.selections]
        evaluations = {name: evaluation for name, evaluation in self.treatments.items() if name not in heart_names[1:]}
        claims = [*findings.evaluate_general_claims(evaluations), *findings.evaluate_validation_claims(evaluations)]
        if heart_names:
            name = heart_names[0]
            claims += heart.evaluate_table_claims(self.datasets[name])
            claims += heart.evaluate_model_claims(evaluations[name])
            claims += heart.evaluate_selection_claims(self.selections[name])
        return sorted(claims, key=lambda claim: claim.section)

    def to_frame(self) -> pd.DataFrame:
        """Return every metric of every treatment and selection method, by dataset and model."""
        evaluations = (*self.treatments.items(), *self.selections.items())
        frames = [evaluation.to_frame().assign(dataset=name) for name, evaluation in evaluations]
        return pd.concat(frames).set_index("dataset").reset_index()

    def to_blocks(self) -> list[Block]:
        protocol = next(iter(self.treatments.values())).protocol
        blocks: list[Block] = [
            Paragraph(f"Li & Wu (2022) over {protocol}. The advice is that of the pack {self.pack_name!r}."),
            Paragraph(
                "Differences are in points (100 × accuracy, or 100 × R² floored at 0), ± their 95% margin of error."
            ),
        ]
        if self.reductions:
            blocks.append(Paragraph(f"Reduced run: {'; '.join(self.reductions)}."))
        for name in self.treatments:
            blocks += self._render_dataset(name)
        winner_headers = ["dataset", "model", "published", "reproduced", "difference", "verdict"]
        winners = list(findings.compare_winners(self.treatments))
        blocks += make_section("The published winners", Table(winner_headers, winners))
        blocks += make_section("The published claims", Table(["§", "published", "reproduced", "verdict"], self.claims))
        return blocks

    def _render_dataset(self, name: str) -> list[Block]:
        dataset, evaluation = self.datasets[name], self.treatments[name]
        heading = Heading(f"{name}: {dataset.task_kind}, {len(dataset.y):,} rows, {evaluation.metric}")
        blocks: list[Block] = [heading, _render_treatments(evaluation)]
        for model in evaluation.models:
            blocks += render_failures(evaluation.table.loc[model], f"{model} failed")
        if selection := self.selections.get(name):
            title = "Variable selection, for logistic regression with power"
            blocks += make_section(title, _render_selection(selection), 3)
            blocks += render_failures(selection.table.loc["linear"])
        return blocks


def _render_treatments(evaluation: Evaluation) -> Table:
    """Return the mean scores by candidate and model, with an asterisk on each model's best treatment."""
    best_treatments, means = evaluation.summary["best_treatment"], evaluation.table[evaluation.metric]
    rows: list[list[Line]] = []
    for candidate in evaluation.table.loc[evaluation.models[0]].index:
        row: list[Line] = [candidate]
        for model in evaluation.models:
            score = format_number(means[model, candidate], ".4f") or "failed"
            row.append(f"{score}*" if best_treatments[model] == candidate else score)
        rows.append(row)
    relative_regrets = [format_number(regret, ".4f") for regret in evaluation.summary["relative_gap"]]
    rows.append(["advice's relative regret", *relative_regrets])
    return Table(["treatment", *evaluation.models], rows)


def _render_selection(evaluation: Evaluation) -> Table:
    rows = []
    for candidate, means in evaluation.table.loc["linear"][_SELECTION_METRICS].drop(ADVICE).iterrows():
        gain = ""
        if candidate != heart.ALL_COLUMNS:
            gain = str(heart.estimate_selection_gain(evaluation, candidate, "accuracy"))
        rows.append([candidate, *(format_number(mean, ".4f") for mean in means), gain])
    return Table(["columns", *_SELECTION_METRICS, "accuracy over all columns"], rows)
