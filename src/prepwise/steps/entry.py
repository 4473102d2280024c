"""Step metadata, and the `step` decorator that registers a built-in step."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal, TypeVar, get_args, get_origin

from prepwise.core.facts import NUMBER_ROLES
from prepwise.core.plan import Param

Factory = str | Callable[..., Any]
StepFunction = TypeVar("StepFunction", bound=Callable[..., Any])
StepDecorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def resolve_factory(factory: Factory) -> Callable[..., Any]:
    """Return `factory` if it is callable, or import the callable that a `module:name` string names."""
    return resolve_name(factory) if isinstance(factory, str) else factory


@dataclass(frozen=True)
class Parameter:
    """The description and bounds of a step parameter.

    It annotates a keyword-only parameter of the step function, whose signature supplies the type and the default.
    """

    meaning: str
    low: float | None = None  # inclusive lower bound
    high: float | None = None  # inclusive upper bound
    above: float | None = None  # exclusive lower bound


@dataclass(frozen=True)
class Entry:
    """A step's slots, input requirements, output properties and factory. Rules cannot apply it where it would fail.

    Parameters
    ----------
    name, title, summary : the id that rules use, the display name, and a one-sentence description.
    slots : the slots that it can fill.
    factory : a callable that returns a scikit-learn transformer, or its path as "module:name". It is called with
        `fixed` and the rule's `params`, and with each of `task`, `random_state` and `declared` that it accepts.
    params, choices, parameters : the parameters that a rule can set, with their defaults; the allowed values of string
        parameters; descriptions and bounds.
    fixed : arguments that rules cannot set.
    roles, task : the column roles that it supports in a column slot; the only task that it supports.
    needs, needs_complete, requires : the required sign of its input; whether it rejects NaN, in which case the plan
        imputes before it; boolean facts that must be true.
    gives, keeps_sparse : the sign of its output ("same_sign": non-negative for non-negative input); whether a sparse
        matrix stays sparse.
    mixes, learns_target : whether a feature can depend on several columns; whether it uses the target.
    encodes_target : whether a feature is a fitted statistic of the target, such as its mean per category or area.
        Using the target only to select features does not count. It implies `learns_target`.
    target_optional : whether a step that uses the target also runs without one.
    branch : whether its output is added to the features while the column passes unchanged to the next step.
    portable : whether scikit-learn has an equivalent.
    exportable, shipped : set for built-in steps only: whether it exports to SQL and ONNX; whether it is built in.

    >>> from prepwise.extend import Entry
    >>> Entry("robust", ("scale",), "Scales by the quartiles.", "sklearn.preprocessing:RobustScaler").title
    'robust'
    """

    name: str
    slots: tuple[str, ...]
    summary: str
    factory: Factory
    params: Mapping[str, Param] = field(default_factory=dict)
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    roles: tuple[str, ...] = NUMBER_ROLES
    task: Literal["classification", "regression"] | None = None
    needs: Literal["any", "nonnegative", "positive"] = "any"
    needs_complete: bool = False
    requires: tuple[str, ...] = ()
    gives: Literal["signed", "nonnegative", "same_sign"] = "signed"
    keeps_sparse: bool = False
    mixes: bool = False
    branch: bool = False
    portable: bool = False
    title: str = ""  # defaults to `name`
    learns_target: bool = True  # the safe assumption for a third-party step
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    exportable: bool = False
    shipped: bool = False  # if true, `factory` is a step function that adds operations to the graph
    encodes_target: bool = True  # the safe assumption for a third-party step that uses the target
    target_optional: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", self.title or self.name)
        object.__setattr__(self, "encodes_target", self.encodes_target and self.learns_target)


CATALOGUE: dict[str, Entry] = {}

# User-defined elementwise functions, by the `name` parameter of the `function` step.
REGISTERED_FUNCTIONS: dict[str, Callable[[Any], Any]] = {}


def step(
    name: str, title: str, *slots: str, summary: str = "", defaults: Mapping[str, Param] = {}, **traits: Any
) -> Callable[[StepFunction], StepFunction]:
    """Return a decorator that registers a function `(block, context, *, parameters) -> block` in the catalogue.

    `summary` defaults to the first paragraph of the function's docstring. One function can implement several steps,
    each with its own `summary`, and with `fixed` values or other `defaults` for its parameters.
    """

    def register_step(function: StepFunction) -> StepFunction:
        params, choices, parameters = {}, {}, {}
        for keyword in inspect.signature(function).parameters.values():
            if keyword.kind is not keyword.KEYWORD_ONLY or keyword.name in traits.get("fixed", ()):
                continue
            value_type, parameters[keyword.name] = get_args(keyword.annotation)
            params[keyword.name] = defaults.get(keyword.name, keyword.default)
            if allowed_values := _get_literal_values(value_type):
                choices[keyword.name] = allowed_values
        first_paragraph = (inspect.getdoc(function) or "").split("\n\n")[0]
        CATALOGUE[name] = Entry(
            name,
            slots,
            summary or " ".join(first_paragraph.split()),
            function,
            params=params,
            choices=choices,
            parameters=parameters,
            **{
                "title": title,
                "learns_target": False,
                "encodes_target": False,
                "exportable": True,
                "shipped": True,
                **traits,
            },
        )
        return function

    return register_step


def _get_literal_values(value_type: Any) -> tuple[str, ...]:
    """Return the values of a `Literal[...]` or `tuple[Literal[...], ...]` type, or () for any other type."""
    if get_origin(value_type) is tuple:
        value_type = get_args(value_type)[0]
    return get_args(value_type) if get_origin(value_type) is Literal else ()
