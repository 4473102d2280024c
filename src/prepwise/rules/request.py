"""The user's request. It compiles to rules that outrank those of any pack, and is traced and explained like them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from prepwise.core.facts import Value
from prepwise.core.plan import COLUMN_SLOTS, DROP, Chain, StepSpec
from prepwise.core.stored import Immutable, Since
from prepwise.rules.conditions import ALWAYS, All, make_membership_test
from prepwise.rules.rule import Rule
from prepwise.rules.rulebase import RuleBase
from prepwise.rules.schema import MAX_PRIORITY
from prepwise.rules.source import SourceLocation

REQUEST_PACK = "request"

_ESTIMATOR_BY_TASK = {"classification": "AdvisedClassifier", "regression": "AdvisedRegressor"}


class Request(Immutable):
    task: str | None = None
    roles: dict[str, str] = {}  # by column
    overrides: dict[str, dict[str, Chain]] = {}  # by column and slot
    everywhere: dict[str, Chain] = {}  # by slot: the table's, the target's, or that of every column that allows it
    portable: bool = False
    interpretable: bool = False
    exportable: Annotated[bool, Since(2)] = False
    time: Annotated[str | None, Since(2)] = None
    groups: Annotated[str | None, Since(2)] = None
    exclude: Annotated[tuple[str, ...], Since(2)] = ()
    monotone: Annotated[dict[str, str], Since(2)] = {}  # by column: increasing or decreasing
    random_state: int = 0

    @property
    def facts(self) -> dict[str, Value]:
        """The `request.*` facts. The optional ones are present only when true."""
        optional_facts = {
            "request.exportable": self.exportable,
            "request.exclude": bool(self.exclude),
            "request.monotone": bool(self.monotone),
            "request.time": self.time is not None,
            "request.groups": self.groups is not None,
        }
        true_facts = {name: True for name, is_set in optional_facts.items() if is_set}
        return {"request.portable": self.portable, "request.interpretable": self.interpretable, **true_facts}

    def get_column_facts(self, name: str) -> dict[str, Value]:
        """Return the facts that the request sets for the column `name`."""
        facts: dict[str, Value] = {}
        if name == self.time:
            facts["column.is_time"] = True
        if name in self.monotone:
            facts["column.monotone"] = self.monotone[name]
        return facts

    def applied_to(self, rules: RuleBase) -> RuleBase:
        """Return `rules` with this request's rules added."""
        request_rules = [
            *self._iter_task_and_role_rules(),
            *self._iter_override_rules(),
            *self._iter_protected_key_rules(rules),
        ]
        return rules.with_rules(request_rules) if request_rules else rules

    def _iter_task_and_role_rules(self) -> Iterator[Rule]:
        if self.task:
            estimator = _ESTIMATOR_BY_TASK.get(self.task)
            because = f"The task was set, by task= or by the use of {estimator}." if estimator else "You set the task."
            yield _make_rule("task", [], because, derives={"task.kind": self.task})
        # Columns with the same role share one rule.
        columns_by_role: dict[str, list[str]] = defaultdict(list)
        for column, role in sorted(self.roles.items()):
            columns_by_role[role].append(column)
        for role, columns in columns_by_role.items():
            yield _make_rule(role, columns, "You declared the role.", derives={"column.role": role})
        if self.groups is not None:
            yield _make_drop_rule("groups", [self.groups], "identifier", "You named it as the groups.")
        excluded_columns = [column for column in self.exclude if column != self.groups]
        if excluded_columns:
            yield _make_drop_rule("exclude", excluded_columns, "excluded", "You excluded it.")

    def _iter_protected_key_rules(self, rules: RuleBase) -> Iterator[Rule]:
        """Yield rules that warn if an invariant drops the time or groups column, which the fit still reads."""
        for parameter, column in (("time", self.time), ("groups", self.groups)):
            for invariant in rules.invariants:
                if column is None or not invariant.drops_columns:
                    continue
                because = (
                    f"The invariant {invariant.id} drops it, but as {parameter}= it still determines the folds, and so "
                    "affects the fit."
                )
                rule = _make_rule(f"{parameter}-{invariant.id}", [column], because, finding=("protected", "warning"))
                yield replace(rule, when=All((rule.when, invariant.when)))

    def _iter_override_rules(self) -> Iterator[Rule]:
        # Columns with the same override share one rule.
        columns_by_override: dict[tuple[str, Chain], list[str]] = defaultdict(list)
        for column, chains in sorted(self.overrides.items()):
            for slot, chain in chains.items():
                columns_by_override[slot, chain].append(column)
        for number, ((slot, chain), columns) in enumerate(columns_by_override.items(), 1):
            yield _make_rule(f"{slot}-{number}", columns, "You asked for it.", proposes={slot: chain})
        for slot, chain in self.everywhere.items():
            scope = " for every column" if slot in COLUMN_SLOTS else ""
            yield _make_rule(slot, [], f"You asked for it{scope}.", proposes={slot: chain})


def _make_rule(name: str, columns: list[str], because: str, **actions: Any) -> Rule:
    """Return a rule for `columns`. If that list is empty, the rule always fires, at a lower priority."""
    return Rule(
        f"request:{name}",
        make_membership_test("column.name", *columns) if columns else ALWAYS,
        priority=MAX_PRIORITY + (2 if columns else 1),
        because=because,
        source="your request",
        pack=REQUEST_PACK,
        location=SourceLocation(REQUEST_PACK),
        **actions,
    )


def _make_drop_rule(name: str, columns: list[str], role: str, because: str) -> Rule:
    return _make_rule(name, columns, because, derives={"column.role": role}, proposes={"parse": (StepSpec(name=DROP),)})
