"""Traces: the fired rules, the derived facts, and each slot's accepted and rejected proposals."""

from functools import cached_property
from typing import Literal

from prepwise.core.facts import Value
from prepwise.core.plan import Chain
from prepwise.core.stored import Immutable

# An error is raised by `advise`. A warning is repeated at fit. A note is only displayed.
Severity = Literal["error", "warning", "note"]
OVERRIDDEN_RULE_KIND = "house-rule"  # the kind of finding emitted when a request overrides a user-defined rule


class Finding(Immutable):
    rule: str
    kind: str
    severity: Severity
    message: str
    column: str | None = None

    def __str__(self) -> str:
        return self.message if self.column is None else f"column {self.column!r}: {self.message}"


class Derivation(Immutable):
    value: Value
    rule: str | None = None  # None for a default, a pinned value or an aggregate


class Loser(Immutable):
    """A rejected proposal."""

    rule: str
    steps: Chain
    forbidden_by: str | None = None  # None if the proposal was only outranked


class Decision(Immutable):
    steps: Chain = ()
    rule: str | None = None  # None if no proposal was accepted
    losers: tuple[Loser, ...] = ()  # the rejected proposals, highest priority first


class Outcome(Immutable):
    """The result for the table, or for all the columns on which the same rules fired."""

    columns: tuple[str, ...] = ()
    fired: tuple[str, ...]
    derived: dict[str, Derivation]
    decisions: dict[str, Decision]  # by slot; absent where nothing was proposed


class Trace(Immutable):
    table: Outcome
    groups: tuple[Outcome, ...]
    findings: tuple[Finding, ...]

    @cached_property
    def by_column(self) -> dict[str, Outcome]:
        return {name: group for group in self.groups for name in group.columns}
