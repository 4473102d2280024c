"""The models that answers consist of.

Their class names, field names, docstrings and descriptions are published in the JSON Schema.
"""

from typing import Annotated, Literal

from pydantic import Field

from prepwise.core.facts import Value
from prepwise.core.stored import Immutable
from prepwise.rules.evidence import RuleEvidence

Steps = Annotated[str, Field(description="Steps in execution order, joined by ' + ', or 'none'.")]
ColumnName = Annotated[str | None, Field(description="Null for the table and the target.")]


class Check(Immutable):
    """One comparison in a rule's condition, with the value that it was evaluated on."""

    fact: str
    value: Value | None = Field(description="Null if the fact is unknown; 'withheld' if it would reveal a data value.")
    op: Literal["gt", "ge", "lt", "le", "in", "known"]
    bound: int | float | tuple[Value, ...] | None
    threshold: str | None = Field(description="The name of the bound in the rule pack.")
    holds: bool


class Citation(Immutable):
    """A rule evaluated on one column, or on the table."""

    rule: str
    priority: int
    purpose: str
    source: str
    fired: bool
    reason: str | None = Field(description="The reason with the measured values. Null if the rule did not fire.")
    checks: tuple[Check, ...] = Field(description="The comparisons that determine whether the rule fires.")
    evidence: RuleEvidence | None


class Derived(Immutable):
    """A fact that was derived rather than measured."""

    fact: str
    value: Value
    by: Citation | None = Field(description="Null for a default value, and for an aggregate over the columns.")


class Rival(Immutable):
    """A rejected proposal for a slot."""

    slot: str
    steps: Steps
    by: Citation
    forbidden_by: Citation | None = None


class Choice(Immutable):
    """The decision for one slot."""

    slot: str
    steps: Steps
    by: Citation | None = Field(description="Null if no proposal was accepted.")
    lost: tuple[Rival, ...]
    idle: tuple[str, ...] = Field(default=(), description="After a fit, the steps that produced no feature.")


class Change(Immutable):
    """A decision that differs between two runs of the rules. `slot` may also be 'role' or 'task'."""

    column: ColumnName
    slot: str
    before: Steps
    after: Steps
    rule: str | None
    reason: str


class Shift(Immutable):
    """A change of one fact to the nearest value on the other side of a bound."""

    fact: str
    value: int | float
    op: Literal["gt", "ge", "lt", "le", "in"]
    bound: int | float
    to: int | float


class Flip(Immutable):
    """A counterfactual: a minimal change of facts that changes a decision, with all other facts as measured."""

    shifts: tuple[Shift, ...]
    distance: float = Field(description="The sum of the relative changes.")
    close: bool
    changes: tuple[Change, ...]

    @property
    def facts(self) -> dict[str, Value]:
        """The changed facts, as `what_if(facts=...)` accepts them."""
        return {shift.fact: shift.to for shift in self.shifts}


class Subject(Immutable):
    """All decisions for one column, or for the table and the target."""

    name: ColumnName
    role: str | None
    summary: str
    facts: dict[str, Value]
    derived: tuple[Derived, ...]
    choices: tuple[Choice, ...]
    flips: tuple[Flip, ...] = Field(
        description="Counterfactuals, nearest first. An explanation of all columns has only the close ones."
    )


class Lesson(Immutable):
    """A statistic or setting that a step learned in `fit`."""

    step: str
    columns: tuple[str, ...] = Field(description="Empty for the target and for the entire table.")
    note: str
    term: str | None = Field(default=None, description="The feature that it describes, or null for the entire input.")


class StepUse(Immutable):
    """The outcome of a planned step in `fit`."""

    step: str
    applied: bool = Field(description="Whether the step contributes to any of the model's features.")
    idle_on: tuple[ColumnName, ...] = Field(description="The columns for which it was planned but produced no feature.")
    features: tuple[str, ...] = Field(description="The features that it produced, if it operates on several columns.")


class Feature(Immutable):
    """An input feature of the model, and its source columns."""

    position: int
    name: str
    columns: tuple[str, ...]
    weight: float | None = Field(description="The model's coefficient or importance, if it has one per feature.")


class Fit(Immutable):
    """A summary of a fitted pipeline."""

    lessons: tuple[Lesson, ...]
    features: tuple[Feature, ...]
    unused: tuple[str, ...] = Field(description="Columns that contribute to no feature.")
    weights: Literal["coefficient", "importance"] | None
    steps: tuple[StepUse, ...] = Field(default=(), description="Empty for a portable pipeline.")
