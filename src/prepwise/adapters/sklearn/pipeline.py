"""Construction of an unfitted scikit-learn Pipeline from a plan."""

from pathlib import Path
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from prepwise.adapters.sklearn.advised_pipeline import AdvisedPipeline
from prepwise.adapters.sklearn.call_tree import Assignment, Call, SlotNode, evaluate_tree, make_call
from prepwise.adapters.sklearn.portable import build_portable_steps
from prepwise.adapters.sklearn.portable_steps import make_portable_step
from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.adapters.sklearn.routes import (
    ColumnGroup,
    PlannedStep,
    get_factory_arguments,
    group_columns,
    list_table_steps,
    resolve_step_params,
)
from prepwise.adapters.sklearn.scaled_target import ScaledTargetRegressor
from prepwise.core.plan import TARGET_SLOT, Declared, Plan, StepSpec
from prepwise.engine.planning import add_implied_imputers
from prepwise.errors import UsageError
from prepwise.extend import load_extensions
from prepwise.fitting.base import BRANCH_MARKER
from prepwise.models.classes import clone_estimator
from prepwise.models.registry import get_library
from prepwise.models.wrappers import get_leaf_estimators
from prepwise.profilers.model_family import make_default_model
from prepwise.recommendation import Recommendation
from prepwise.steps.catalogue import get_step_entry, resolve_factory


def build_pipeline(plan: Plan, model: Any) -> Pipeline:
    """Build the unfitted pipeline of a stored plan, without data or rules.

    Parameters
    ----------
    plan : from `Advice.plan` or `Plan.from_json`.
    model : an estimator, which is cloned, or the name of a model family.

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]}), [1.5, 2.5, 3.5, 5.5]
    >>> plan = prepwise.advise(X, y, "tree").plan
    >>> list(prepwise.build_pipeline(plan, "tree").named_steps)
    ['columns', 'model']
    """
    _check_plan(plan)
    if isinstance(model, str):
        model = make_default_model(model, plan.task, plan.random_state, portable=plan.portable)
    return evaluate_tree(build_call_tree(plan, clone_estimator(model)))


def build_preprocessor(plan: Plan) -> Pipeline:
    """Build the unfitted pipeline of the steps that `plan` applies to X, without the target transform or a model."""
    _check_plan(plan)
    return _get_pipeline_class(plan)(evaluate_tree(_build_input_steps(plan)))


def bind_recommendation(pipeline: Pipeline, recommendation: Recommendation) -> Pipeline:
    """Give the unfitted `pipeline` the related tables and the pack of `recommendation`, in place, and return it."""
    if recommendation.related:
        pipeline["columns"].related = dict(recommendation.related)
    if not recommendation.plan.portable:
        # A pack's name may be a path, whose directories are not stored.
        pack = recommendation.pack
        pipeline["columns"].pack = {"name": Path(pack.name).name or pack.name, "hash": pack.content_hash}
    return pipeline


def build_call_tree(plan: Plan, model: Any, *, placeholder: Any = None) -> Call:
    """Return the calls that construct the pipeline. If `placeholder` is given, it replaces `model` in the tree."""
    plain_names = any(get_library(estimator).requires_plain_names for estimator in get_leaf_estimators(model))
    input_steps = _build_input_steps(plan, plain_names)
    model_node = model if placeholder is None else placeholder
    wrapper_class = TransformedTargetRegressor if plan.portable else ScaledTargetRegressor
    for step in reversed(plan.target):
        if get_step_entry(step.name).shipped:
            transformer = make_portable_step(step, plan)
        else:
            transformer = _make_third_party_step(step, plan)
        model_node = make_call(wrapper_class, model_node, transformer=transformer, check_inverse=False)
    return make_call(_get_pipeline_class(plan), [*input_steps, SlotNode(("model", model_node), TARGET_SLOT)])


def _check_plan(plan: Plan) -> None:
    if not isinstance(plan, Plan):
        raise UsageError(f"plan must be a Plan, got {type(plan).__name__}; read a stored plan with Plan.from_json")
    load_extensions()  # a stored plan may name their steps


def _get_pipeline_class(plan: Plan) -> Any:
    return Pipeline if plan.portable else AdvisedPipeline


def _build_input_steps(plan: Plan, plain_names: bool = False) -> list[Any]:
    """Return the nodes of the (name, transformer) pairs that precede the model."""
    plan = add_implied_imputers(plan)  # a plan of format 1 does not list them
    groups = group_columns(plan)
    if not groups:
        raise UsageError("the plan drops every column, but a pipeline requires at least one input column")
    if plan.portable:
        return build_portable_steps(groups, plan)
    relations = [relation.model_dump(mode="json", exclude_defaults=True) for relation in plan.relations]
    target = plan.target_declared.model_dump(exclude_defaults=True)
    preprocessor = make_call(
        Preprocessor,
        routes=[_build_route(group, plan) for group in groups],
        table=[SlotNode(_build_stage(planned, plan), planned.slot) for planned in list_table_steps(plan)],
        columns=plan.main_columns,
        named=plan.named,
        task=plan.task,
        time=plan.time,
        groups=plan.groups,
        random_state=plan.random_state,
        notices=plan.warnings,
        plain_names=plain_names,
        **({"relations": relations} if relations else {}),
        **({"target": target} if target else {}),
    )
    return [("columns", Assignment("columns", preprocessor))]


def _build_route(group: ColumnGroup, plan: Plan) -> dict[str, Any]:
    stages = [
        SlotNode(_build_stage(planned, plan, group.declared), planned.slot, group.columns) for planned in group.steps
    ]
    route = {"name": group.name, "role": group.role, "columns": group.columns, "stages": Assignment(group.name, stages)}
    declarations = group.declared.model_dump(exclude_defaults=True)
    if declarations:
        return route | {"declared": declarations}
    return route


def _build_stage(planned: PlannedStep, plan: Plan, declared: Declared | None = None) -> tuple[Any, ...]:
    """Return the `StageSpec` of a step. That of a built-in step lists only its non-default parameters."""
    entry = get_step_entry(planned.step.name)
    settings: dict[str, Any] | Call
    if entry.shipped:
        params = resolve_step_params(planned.step)
        settings = {name: value for name, value in params.items() if value != entry.params[name]}
    else:
        settings = _make_third_party_step(planned.step, plan, declared)
    if planned.is_branch:
        return planned.slot, entry.name, settings, BRANCH_MARKER
    return planned.slot, entry.name, settings


def _make_third_party_step(step: StepSpec, plan: Plan, declared: Declared | None = None) -> Call:
    factory = resolve_factory(get_step_entry(step.name).factory)
    return make_call(factory, **get_factory_arguments(step, plan, declared))
