"""Inference of the task from the target and the models."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from prepwise.advisor import Advisor
from prepwise.core.facts import UNSUPERVISED
from prepwise.core.plan import Declared
from prepwise.data.tables import as_target
from prepwise.data.tables.rows import take_rows
from prepwise.data.tables.target import find_declared_sentinels
from prepwise.errors import DataError, UsageError
from prepwise.profilers.table import profile
from prepwise.rules.loader import RulesLike

_NO_DECLARATION = Declared()


def infer_task(
    y: Any,
    models: Iterable[Any] = (),
    task: str | None = None,
    rules: RulesLike = "base",
    declared: Declared = _NO_DECLARATION,
) -> str:
    """Return the task that `rules` infer from `y` and `models`, or raise an error if they are inconsistent."""
    if task == UNSUPERVISED:
        raise UsageError(
            f"task={task!r} has no target to score predictions against; expected 'classification' or 'regression'"
        )
    # The task does not depend on any column, so the table is one synthetic column.
    row_count = len(y) if hasattr(y, "__len__") else 1
    if declared.missing:
        is_sentinel = find_declared_sentinels(as_target(y, row_count), "regression", declared)
        y, row_count = take_rows(y, np.flatnonzero(~is_sentinel)), int(np.count_nonzero(~is_sentinel))
        if not row_count:
            raise DataError(f"every value of the target is one of the declared sentinels {list(declared.missing)}")
    target_profile = profile(np.linspace(0, 1, row_count)[:, None], y)
    advisor = Advisor(rules)
    # Estimators come first: an estimator determines the task, whereas a family name adapts to it.
    for model in sorted(models, key=lambda model: isinstance(model, str)) or ["linear"]:
        task = advisor.advise(target_profile, model, task=task, roles={0: "numeric"}).plan.task
    return str(task)
