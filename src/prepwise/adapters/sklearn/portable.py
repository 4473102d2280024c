"""The steps of a portable plan, as a ColumnTransformer and other scikit-learn transformers."""

import re
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from prepwise.adapters.sklearn.call_tree import Assignment, SlotNode, make_call
from prepwise.adapters.sklearn.portable_parts import make_densifier
from prepwise.adapters.sklearn.portable_steps import make_portable_step
from prepwise.adapters.sklearn.routes import ColumnGroup, PlannedStep, list_table_steps
from prepwise.core.naming import allocate_unique_name
from prepwise.core.plan import Plan


def build_portable_steps(groups: list[ColumnGroup], plan: Plan) -> list[Any]:
    """Return the nodes of the (name, transformer) pairs: the ColumnTransformer, and then the table steps."""
    steps: list[Any] = [("columns", _build_column_transformer(groups, plan))]
    used_names = {"columns", "model"}
    for planned in list_table_steps(plan):
        name = allocate_unique_name(planned.step.name, used_names)
        steps.append(SlotNode((name, make_portable_step(planned.step, plan)), planned.slot))
    return steps


def _build_column_transformer(groups: list[ColumnGroup], plan: Plan) -> Assignment:
    column_indices = {column.name: index for index, column in enumerate(plan.columns)}
    # A plan stores names as strings, but scikit-learn can select columns with numeric labels only by index.
    has_numeric_labels = all(re.fullmatch(r"-?[\d.]+", name) for name in column_indices)
    # pandas converts a list of names to a numpy string array, which drops trailing NUL characters.
    has_trailing_nul = any(name.endswith("\0") for name in column_indices)
    selects_by_name = plan.named and not (has_numeric_labels or has_trailing_nul)
    transformers = []
    for group in groups:
        selection = group.columns if selects_by_name else [column_indices[name] for name in group.columns]
        transformers.append((group.name, _build_group_pipeline(group, plan), selection))
    sparse_threshold = 1 if any(group.parser_name == "sparse" for group in groups) else 0
    return Assignment("columns", make_call(ColumnTransformer, transformers, sparse_threshold=sparse_threshold))


def _build_group_pipeline(group: ColumnGroup, plan: Plan) -> Assignment:
    steps = _build_group_steps(group.steps, group, plan)
    if not plan.named and group.parser_name != "sparse":  # a table without names may be a sparse matrix
        steps.insert(0, ("dense", make_call(make_densifier)))
    return Assignment(group.name, make_call(Pipeline, steps))


def _build_group_steps(planned_steps: list[PlannedStep], group: ColumnGroup, plan: Plan) -> list[Any]:
    """Return the steps of a Pipeline. A branch becomes a FeatureUnion of that step and all later steps."""
    steps: list[Any] = []
    used_names = {"dense", "features", "rest"}
    for index, planned in enumerate(planned_steps):
        name = allocate_unique_name(planned.step.name, used_names)
        step = SlotNode((name, make_portable_step(planned.step, plan, group)), planned.slot, group.columns)
        if planned.is_branch:
            later_steps = make_call(Pipeline, _build_group_steps(planned_steps[index + 1 :], group, plan))
            return [*steps, ("features", make_call(FeatureUnion, [step, ("rest", later_steps)]))]
        steps.append(step)
    return steps
