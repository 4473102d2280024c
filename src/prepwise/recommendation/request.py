"""Conversion between `AdviceOptions`, which hold the caller's column labels, and the `Request` that the rules read."""

from collections.abc import Mapping, Sequence
from typing import Any

from prepwise.core.facts import CATEGORICAL_ROLES, DROPPED_ROLES
from prepwise.core.plan import COLUMN_SLOTS, DROP, LIMIT_SLOT, Chain, StepSpec
from prepwise.core.profile import Profile, resolve_column_name
from prepwise.errors import UsageError
from prepwise.models.column_settings import ColumnSettings, resolve_column_settings
from prepwise.profilers.model import compute_model_facts
from prepwise.recommendation.options import ALL_COLUMNS_KEY, OPTION_NAMES, AdviceOptions
from prepwise.recommendation.result import Recommendation
from prepwise.rules.compiler import parse_step_chain
from prepwise.rules.request import Request
from prepwise.steps.select.top_features import TOP_FEATURES

_REQUEST_OPTION_NAMES = tuple(name for name in OPTION_NAMES if name in Request.model_fields)
_DROP_CHAIN = (StepSpec(name=DROP),)


def build_request(options: AdviceOptions, profile: Profile, model: Any) -> Request:
    """Resolve the column labels of `options` against `profile`, and add the per-column parameters of `model`."""

    def resolve_label(label: Any) -> str:
        return resolve_column_name(label, profile.columns)

    column_overrides, global_overrides = _split_overrides(options.overrides, profile)
    if options.max_features is not None:
        if LIMIT_SLOT in global_overrides:
            raise UsageError(f"max_features={options.max_features} cannot be combined with an override of {LIMIT_SLOT}")
        global_overrides[LIMIT_SLOT] = parse_step_chain(LIMIT_SLOT, {TOP_FEATURES: {"count": options.max_features}})
    values = {name: getattr(options, name) for name in _REQUEST_OPTION_NAMES}
    values.update(
        roles={
            resolve_label(label): role if isinstance(role, str) else "ordinal" for label, role in options.roles.items()
        },
        overrides=column_overrides,
        everywhere=global_overrides,
        time=None if options.time is None else resolve_label(options.time),
        groups=None if options.groups is None else resolve_label(options.groups),
        exclude=tuple(dict.fromkeys(resolve_label(label) for label in options.exclude)),
        monotone={resolve_label(label): direction for label, direction in options.monotone.items()},
    )
    request = _resolve_exclusions(Request(**values))
    if not isinstance(model, str) and "model.column_parameter" not in compute_model_facts(model):
        request = _merge_model_settings(request, resolve_column_settings(model, profile.main_columns))
    return request


def restore_options(recommendation: Recommendation) -> AdviceOptions:
    """Return the options that repeat the request of `recommendation` on other rows, without logging it."""
    request, declarations = recommendation.request, recommendation.profile.declared
    roles: dict[str, str | Sequence[Any]] = dict(request.roles)
    roles |= {name: list(declared.levels) for name, declared in declarations.items() if declared.levels}
    overrides = dict(request.overrides)
    if request.everywhere:
        overrides[ALL_COLUMNS_KEY] = request.everywhere

    values = {name: getattr(request, name) for name in _REQUEST_OPTION_NAMES}
    values.update(
        rules=recommendation.pack,
        related=recommendation.related,
        task=recommendation.plan.task,
        roles=roles,
        overrides=overrides,
        missing={name: list(declared.missing) for name, declared in declarations.items() if declared.missing},
        formats={name: declared.format for name, declared in declarations.items() if declared.format},
    )
    return AdviceOptions(**values)


def _split_overrides(
    overrides: Mapping[Any, Mapping[str, Chain]], profile: Profile
) -> tuple[dict[str, dict[str, Chain]], dict[str, Chain]]:
    """Return the overrides of single columns by column name, and the overrides under `ALL_COLUMNS_KEY`."""
    column_overrides: dict[str, dict[str, Chain]] = {}
    global_overrides: dict[str, Chain] = {}
    for label, chain_by_slot in overrides.items():
        if label == ALL_COLUMNS_KEY and label not in profile.columns:
            global_overrides = dict(chain_by_slot)
            continue
        for slot in chain_by_slot:
            if slot not in COLUMN_SLOTS:
                raise UsageError(
                    f"slot {slot} is decided once for the table, so its override goes under {ALL_COLUMNS_KEY!r}, "
                    f"not under column {label!r}"
                )
        column_overrides[resolve_column_name(label, profile.columns)] = dict(chain_by_slot)
    return column_overrides, global_overrides


def _resolve_exclusions(request: Request) -> Request:
    """Remove the roles of excluded columns, and raise an error if one has an override or a monotone constraint."""
    if request.time is not None and request.time == request.groups:
        raise UsageError(f"column {request.time!r} cannot be both the time and the groups column")
    excluded = {*request.exclude, request.groups}
    overridden = [name for name, chain_by_slot in request.overrides.items() if chain_by_slot != {"parse": _DROP_CHAIN}]
    for name in (*overridden, *request.monotone):
        if name in excluded:
            raise UsageError(
                f"column {name!r} is excluded by exclude= or groups=, so it cannot appear in overrides= or monotone="
            )
    roles = {name: role for name, role in request.roles.items() if name not in excluded}
    return request.model_copy(update={"roles": roles})


def _merge_model_settings(request: Request, settings: ColumnSettings) -> Request:
    """Add the model's monotone constraints and categorical columns to `request`. Excluded columns stay excluded."""
    excluded = {*request.exclude, request.groups}
    monotone = {name: direction for name, direction in settings.monotone.items() if name not in excluded}
    for name, direction in monotone.items():
        if request.monotone.get(name, direction) != direction:
            raise UsageError(
                f"monotone= and the model's constraints give column {name!r} opposite directions: "
                f"{request.monotone[name]} and {direction}"
            )

    roles, overrides = dict(request.roles), dict(request.overrides)
    for name in settings.categorical:
        chain_by_slot = overrides.get(name, {})
        if name in excluded or roles.get(name) in DROPPED_ROLES or chain_by_slot.get("parse") == _DROP_CHAIN:
            continue
        role = roles.setdefault(name, "nominal")
        if role not in CATEGORICAL_ROLES:
            raise UsageError(f"the model's parameters declare column {name!r} categorical, but its role is {role}")
        overrides[name] = {"encode": parse_step_chain("encode", "native"), **chain_by_slot}
    return request.model_copy(update={"monotone": request.monotone | monotone, "roles": roles, "overrides": overrides})
