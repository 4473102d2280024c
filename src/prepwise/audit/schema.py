"""The data model of audit results. The field names are the keys of the JSON output."""

from datetime import datetime
from typing import Any, Literal

from pydantic import computed_field

from prepwise.audit.bounds import Region
from prepwise.core.facts import Facts, Value
from prepwise.core.stored import Immutable
from prepwise.engine.compare import DecisionDelta

ProblemKind = Literal[
    "broken-invariant", "never-fires", "always-loses", "tie", "gap", "unused-threshold", "failing-example"
]


class Witness(Immutable):
    """An input that the engine confirmed. The audited column is the first."""

    facts: Facts
    shown: dict[str, Value | None]  # the relevant facts, including derived ones


class Problem(Immutable):
    kind: ProblemKind
    rule: str | None  # the id of a rule or an invariant; None for a threshold
    owner: str = ""
    file: str
    line: int
    message: str
    region: Region | None = None
    witness: Witness | None = None


class CheckData(Immutable):
    """The fields of `Check`."""

    pack: str
    rules: int
    invariants: int = 0
    problems: tuple[Problem, ...]
    unsettled: tuple[str, ...] = ()  # solver timeouts, and claims that were neither confirmed nor disproved

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not self.problems and not self.unsettled


class DecisionChange(Immutable):
    aspect: str  # outcome, task.kind, column.role, a slot, or a kind of finding
    old: str
    new: str
    old_cause: str | None = None  # the id of the deciding rule, or the error message
    new_cause: str | None = None


def to_change_fields(change: DecisionDelta) -> dict[str, Any]:
    """Return the fields of the `DecisionChange` for `change`."""
    old, new = change.formatted_values
    return {
        "aspect": change.aspect,
        "old": old,
        "new": new,
        "old_cause": change.old.cause,
        "new_cause": change.new.cause,
    }


class Difference(DecisionChange):
    """One decision that differs between two packs. The causes are those for the witness."""

    region: Region
    witness: Witness


class ColumnsChange(DecisionChange):
    columns: tuple[str, ...]  # empty for a table-level change


class ChangedRecord(Immutable):
    line: int
    time: datetime
    model: str
    changes: tuple[ColumnsChange, ...]


class Replay(Immutable):
    log: str
    records: int
    changed: tuple[ChangedRecord, ...]
    departed: tuple[ChangedRecord, ...]  # the changes from the logged decision to that of the old pack
    torn_lines: tuple[int, ...]  # the numbers of truncated lines

    @computed_field  # type: ignore[prop-decorator]
    @property
    def foreign(self) -> int:
        """The number of records that the old pack does not reproduce."""
        return len(self.departed)


class PairScore(Immutable):
    """The scores of a (dataset, model) pair whose plan changed, in points. A failed fit scores 0."""

    dataset: str
    task: str
    model: str
    old: float
    new: float
    gain: float
    noise: float | None  # the half-width of the 95% interval of the gain, over folds
    old_error: str
    new_error: str


class Accuracy(Immutable):
    corpus: str
    method: str
    total: int  # the number of (dataset, model) pairs, changed or not
    changed: int
    datasets: int  # the number of datasets with a changed plan
    wins: int
    losses: int
    worst_loss: float
    gain: float
    interval: tuple[float, float]
    cells: tuple[PairScore, ...]  # by ascending gain
    max_loss: float | None = None


class Edits(Immutable):
    """A summary of the syntactic differences between two packs."""

    thresholds: dict[str, tuple[int | float, int | float]] = {}  # (old value, new value)
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    rewritten: tuple[str, ...] = ()  # rules with a different condition, action, priority, purpose or owner


class Edit(Immutable):
    """One edit, with its old and new value and the differences that it causes."""

    kind: Literal["rewritten", "moved", "removed", "added", "renamed"]
    subject: Literal["rule", "threshold", "fact", "invariant"]
    name: str
    owner: str = ""
    old: str | None = None
    new: str | None = None
    repurposed: bool = False  # the rule's purpose changed, which affects the search space
    effects: tuple[Difference, ...] | None = None  # None if the edit was not traced


class InvariantChange(Immutable):
    """An invariant that the new pack drops or weakens, or that its rules violate."""

    id: str
    kind: Literal["dropped", "weakened", "broken"]
    owner: str = ""
    old: str | None = None
    new: str | None = None
    breach: str | None = None  # the description of the violation
    witness: Witness | None = None


class DiffData(Immutable):
    """The fields of `Diff`."""

    old: str
    new: str
    invariants: tuple[InvariantChange, ...] = ()
    invariants_settled: bool = True
    edits: Edits
    by_edit: tuple[Edit, ...] = ()
    differences: tuple[Difference, ...]
    shared_parents: tuple[str, ...] = ()  # installed packs that both sides load, whose changes are not detected
    first_version: bool = False  # the revision lacks the pack, so `old` is the parent of the new pack
    unsettled: tuple[str, ...] = ()  # solver timeouts, and claims that were neither confirmed nor disproved
    replay: Replay | None = None
    accuracy: Accuracy | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Literal["equal", "different", "unknown"]:
        replay_differs = self.replay and (self.replay.changed or self.replay.departed)
        corpus_differs = self.accuracy and self.accuracy.changed
        purpose_differs = any(edit.repurposed for edit in self.by_edit)
        if self.invariants or self.differences or replay_differs or corpus_differs or purpose_differs:
            return "different"
        return "unknown" if self.unsettled else "equal"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """With `max_loss`, whether the worst loss is within it and the change is `safe`; else whether it is "equal"."""
        if self.accuracy and self.accuracy.max_loss is not None:
            return self.accuracy.worst_loss <= self.accuracy.max_loss and self.safe
        return self.verdict == "equal"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def safe(self) -> bool:
        """Whether every invariant is proved to hold, and the old pack reproduces the log."""
        return self.invariants_settled and not self.invariants and not (self.replay and self.replay.departed)
