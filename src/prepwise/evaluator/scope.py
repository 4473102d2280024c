"""The datasets, models and metric of a run over a corpus."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from prepwise.errors import UsageError
from prepwise.evaluator.datasets import DirectoryPath, read_corpus
from prepwise.evaluator.models import get_corpus_models
from prepwise.recommendation.options import parse_options
from prepwise.rules.rulebase import RuleBase
from prepwise.validation.baselines import Treatment
from prepwise.validation.metrics import DEFAULT_METRIC_BY_TASK_KIND, LOSS_BY_TASK_KIND, Metric
from prepwise.validation.splits import Splitter
from prepwise.validation.study import Study


class StudyKey(NamedTuple):
    dataset: str
    task_kind: str


@dataclass(frozen=True)
class Scope:
    """Each table is subsampled to `rows` rows. The last four fields are as for `prepwise.evaluate`.

    With `loss`, points are the percentage by which log loss or RMSE is lower than the plain baseline's.
    """

    corpus: DirectoryPath
    models: Iterable[str] | None = None
    datasets: Iterable[str] | None = None
    rows: int | None = 2000
    folds: int = 3
    loss: bool = False
    resume: DirectoryPath | None = None
    n_jobs: int | None = None
    progress: bool = False
    random_state: int = 0

    @property
    def run_options(self) -> dict[str, Any]:
        """The keyword arguments of `run_trials`."""
        return {"resume": self.resume, "n_jobs": self.n_jobs, "progress": self.progress}

    def make_studies(
        self, rules: RuleBase, references: tuple[str, ...], treatments: tuple[Treatment, ...] = ()
    ) -> dict[StudyKey, Study]:
        """Return a study for each dataset. With `loss`, a classifier without `predict_proba` is omitted."""
        model_names = [self.models] if isinstance(self.models, str) else list(self.models or ())
        metric_by_task_kind = LOSS_BY_TASK_KIND if self.loss else DEFAULT_METRIC_BY_TASK_KIND
        studies = {}
        for dataset in read_corpus(self.corpus, self.rows, self.datasets, self.random_state):
            metric = Metric(metric_by_task_kind[dataset.task_kind])
            models = get_corpus_models(dataset.task, model_names)
            models = {name: model for name, model in models.items() if metric.supports_model(model)}
            if not models:
                continue
            options = parse_options(rules, random_state=self.random_state, **dataset.options)
            splitter = Splitter(self.folds, groups=dataset.groups, times=dataset.times, random_state=self.random_state)
            studies[StudyKey(dataset.name, dataset.task_kind)] = Study(
                dataset.X, dataset.y, models, options, splitter, (metric,), references, treatments
            )
        if not studies:
            raise UsageError(f"none of the models {model_names} supports the task and the metric of any dataset")
        return studies

    def describe(self, studies: Collection[Study]) -> str:
        """Return a one-line description of the method. Stored evidence is compared by this text."""
        models = ", ".join(dict.fromkeys(name for study in studies for name in study.models))
        splits = " or ".join(sorted({study.splitter.describe() for study in studies}))
        unit = "the % of plain's log loss or RMSE removed" if self.loss else "100 × AUC, accuracy or R² floored at 0"
        max_row_count = max(len(study.y) for study in studies)
        return f"{len(studies)} datasets of up to {max_row_count:,} rows; {models}; {splits}; points are {unit}"
