"""The observable result of running a pack in the engine, and the differences between two such results."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from prepwise.core.facts import ROLE, TASK, Facts
from prepwise.core.trace import OVERRIDDEN_RULE_KIND, Trace
from prepwise.engine import decide, enforce_invariants
from prepwise.engine.compare import DecidedValue, DecisionDelta, compare_decisions
from prepwise.engine.enforce import check_facts_measured
from prepwise.errors import DataError, RuleError
from prepwise.rules.rulebase import RuleBase

# An aspect and the values of aspects. These strings appear in the JSON output.
OUTCOME = "outcome"
PLAN, REFUSED, UNDECIDED = "a plan", "refused", "no valid plan"
RAISED, NOT_RAISED = "raised", "not raised"


def format_finding_aspect(kind: str, severity: str, *, per_column: bool) -> str:
    return f"{'column' if per_column else 'table'} {severity} {kind}"


@dataclass(frozen=True)
class EngineResult:
    outcome: DecidedValue  # if there is no plan, its cause is the error message
    trace: Trace | None = None

    @classmethod
    def from_rules(cls, rules: RuleBase, facts: Facts, *, enforce: bool = False) -> "EngineResult":
        """Run `rules` on `facts`. With `enforce`, also check invariants and unmeasured facts, as `advise` does."""
        try:
            trace = decide(rules, facts)
            if enforce:
                check_facts_measured(rules, facts.blank, facts.shared, *facts.columns)
                enforce_invariants(rules, facts, trace)
        except DataError as error:
            return cls(DecidedValue(REFUSED, str(error)))
        except RuleError as error:
            return cls(DecidedValue(UNDECIDED, str(error)))
        return cls.from_trace(trace)

    @classmethod
    def from_trace(cls, trace: Trace) -> "EngineResult":
        if TASK not in trace.table.derived:
            return cls(DecidedValue(UNDECIDED, f"no rule derives {TASK}"))
        if any(ROLE not in group.derived for group in trace.groups):
            return cls(DecidedValue(UNDECIDED, f"no rule derives {ROLE}"))
        return cls(DecidedValue(PLAN), trace)

    def iter_changes(self, new: "EngineResult", column: str | None) -> Iterator[DecisionDelta]:
        """Yield the changes for `column`, or for the table if None. Without two plans, only `outcome` is compared."""
        if not (self.trace and new.trace):
            if column is None and self.outcome.value != new.outcome.value:
                yield DecisionDelta(OUTCOME, self.outcome, new.outcome)
            return
        if column is None:
            yield from compare_decisions(self.trace.table, new.trace.table)
        else:
            yield from compare_decisions(self.trace.by_column[column], new.trace.by_column[column])
        old_findings, new_findings = self._findings_by_column[column], new._findings_by_column[column]
        not_raised = DecidedValue(NOT_RAISED)
        for aspect in sorted(old_findings.keys() ^ new_findings.keys()):
            yield DecisionDelta(aspect, old_findings.get(aspect, not_raised), new_findings.get(aspect, not_raised))

    @cached_property
    def _findings_by_column(self) -> dict[str | None, dict[str, DecidedValue]]:
        findings: dict[str | None, dict[str, DecidedValue]] = defaultdict(dict)
        for finding in self.trace.findings if self.trace else ():
            if finding.kind != OVERRIDDEN_RULE_KIND:  # the engine emits this kind, not a rule
                aspect = format_finding_aspect(finding.kind, finding.severity, per_column=finding.column is not None)
                findings[finding.column].setdefault(aspect, DecidedValue(RAISED, finding.rule))
        return findings
