"""The specification of a preprocessor, as the fit engine reads it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from prepwise.ops.frozen import Frozen
from prepwise.relational.related import Related

# These two forms are plain data, because saved files and generated scripts contain them.
# A stage is (slot, name, settings), followed by BRANCH_MARKER if it is a branch.
StageSpec = Sequence[Any]
# A route has the keys "name", "role", "columns", "stages" and, optionally, "declared".
Route = Mapping[str, Any]

BRANCH_MARKER = "beside"


class Stage(NamedTuple):
    """A `StageSpec` with named fields."""

    slot: str
    name: str
    settings: Any  # the parameters of a built-in step, or a third-party transformer
    is_branch: bool  # its output is added to the features, and the next stage receives the same input

    @classmethod
    def from_spec(cls, spec: StageSpec) -> Self:
        slot, name, settings, *markers = spec
        return cls(slot, name, settings, BRANCH_MARKER in markers)


def get_stages(route: Route, *slots: str) -> list[Stage]:
    """Return the stages of `route` in `slots`, or all its stages if no slot is given."""
    stages = map(Stage.from_spec, route["stages"])
    return [stage for stage in stages if not slots or stage.slot in slots]


def has_step(route: Route, step_name: str) -> bool:
    """Return whether a stage of `route` runs the step `step_name`."""
    return any(stage.name == step_name for stage in get_stages(route))


class BasePreprocessor(ABC):
    """The part of `prepwise.Preprocessor` that the fit engine depends on. That class documents the attributes."""

    routes: Sequence[Route]
    table: Sequence[StageSpec]
    columns: Sequence[str]
    named: bool
    task: str
    time: str | None
    groups: str | None
    random_state: int
    notices: Sequence[str]
    relations: Sequence[Mapping[str, Any]] = ()  # the defaults apply to pickles from releases without them
    related: Mapping[str, Related] | None = None
    target: Mapping[str, Any] | None = None
    pack: Mapping[str, str] | None = None
    frozen_: Frozen

    @abstractmethod
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit the steps, and return the training features."""

    @abstractmethod
    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the features."""
