"""A compiled rule."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from prepwise.core.facts import Value
from prepwise.core.plan import COLUMN_SLOTS, Chain
from prepwise.core.text import format_fact_value
from prepwise.core.trace import Severity
from prepwise.rules.conditions import Condition, iter_comparisons
from prepwise.rules.schema import Example
from prepwise.rules.source import SourceLocation

# {column.range}, {column.missing_share:%} or {$strong_skew}. Not str.format, which would allow attribute access.
PLACEHOLDER = re.compile(r"\{(\$\w[\w.-]*|\w+\.[\w.]+)(:%)?\}")


def fill_placeholders(template: str, values: Mapping[str, Value]) -> str:
    """Return `template` with its placeholders replaced from `values`. An absent fact is shown as unknown."""

    def format_placeholder(match: re.Match[str]) -> str:
        value = values.get(match[1])
        return _format_percentage(value) if match[2] and isinstance(value, int | float) else format_fact_value(value)

    return PLACEHOLDER.sub(format_placeholder, template)


def _format_percentage(fraction: float) -> str:
    """Format with three significant digits, or with more if the result would otherwise round to 100%."""
    texts = (f"{100 * fraction:.{digits}g}%" for digits in range(3, 10))
    return next((text for text in texts if text != "100%"), "100%")


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    when: Condition
    derives: Mapping[str, Value] = field(default_factory=dict)
    proposes: Mapping[str, Chain] = field(default_factory=dict)  # by slot; an empty chain proposes `none`
    forbids: frozenset[tuple[str, str]] = frozenset()  # slot and step; the step `none` makes the slot required
    finding: tuple[str, Severity] | None = None
    priority: int = 0
    because: str = ""
    source: str = ""
    purpose: str = "guard"
    examples: tuple[Example, ...] = ()
    thresholds: Mapping[str, float] = field(default_factory=dict)  # those that it references, by name
    pack: str = ""
    owner: str = ""
    is_builtin: bool = True  # overriding a user-defined rule always emits a warning
    location: SourceLocation = field(default_factory=lambda: SourceLocation("catalogue"))

    @cached_property
    def facts(self) -> frozenset[str]:
        """The names of the facts that the condition reads."""
        return frozenset(comparison.fact for comparison in iter_comparisons(self.when))

    @cached_property
    def per_column(self) -> bool:
        """Whether the condition, or a finding's message, differs from column to column."""
        names = list(self.facts)
        if self.finding:
            names += [match[1] for match in PLACEHOLDER.finditer(self.because)]
        return any(name.startswith("column.") for name in names)

    @cached_property
    def acts_on_columns(self) -> bool:
        slots = (*self.proposes, *(slot for slot, _ in self.forbids))
        return (
            self.per_column
            or any(slot in COLUMN_SLOTS for slot in slots)
            or any(name.startswith("column.") for name in self.derives)
        )

    def format_reason(self, facts: Mapping[str, Value]) -> str:
        """Return `because` with its placeholders replaced by the values of `facts` and thresholds."""
        threshold_values = {f"${name}": value for name, value in self.thresholds.items()}
        return (
            fill_placeholders(self.because, {**facts, **threshold_values})
            if self.because
            else f"Rule {self.id} applies."
        )
