"""Guards: forbidding rules compiled from each step's preconditions and output properties.

They are ordinary rules, so the engine and the audit need no special case for them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prepwise.core.facts import CATEGORICAL_ROLES, NUMBER_ROLES, ROLES, UNSUPERVISED
from prepwise.core.plan import COLUMN_SLOTS, NONE, TARGET_SLOT
from prepwise.rules.conditions import ALWAYS, All, Compare, Condition, Not, make_membership_test
from prepwise.rules.rule import Rule
from prepwise.steps.catalogue import Entry
from prepwise.steps.expand.monotone import MONOTONE

GUARD_PACK = "catalogue"


class _Guard(NamedTuple):
    name: str
    when: Condition
    because: str


def _is_true(fact: str) -> Compare:
    return make_membership_test(fact, True)


def _has_role(*roles: str) -> Compare:
    return make_membership_test("column.role", *roles)


_REJECTS_NEGATIVE = make_membership_test("model.accepts_negative", False)
_NEGATIVE_INPUT_GUARD = _Guard(
    "negative-input",
    All((_REJECTS_NEGATIVE, _has_role(*NUMBER_ROLES), Not(Compare("column.min", "ge", 0)))),
    "{model.name} does not accept negative values, and this column may hold some.",
)
_TARGET_UNIT_GUARDS = (
    _Guard(
        "target-unit",
        Compare("model.unscalable_setting", "known"),
        "{model.name} has {model.unscalable_setting}, which is not known to keep its meaning for a transformed target.",
    ),
    _Guard(
        "portable-target-unit",
        All((_is_true("request.portable"), Compare("model.target_unit_setting", "known"))),
        "{model.name} has {model.target_unit_setting} in the target's unit, which a portable pipeline cannot convert.",
    ),
)
# By slot: the guard that forbids leaving the slot empty.
_REQUIRED_SLOT_GUARDS = {
    "parse": _Guard("must-parse", ALWAYS, "Every column is either parsed or dropped."),
    "impute": _Guard(
        "must-impute",
        All((_has_role(*NUMBER_ROLES), make_membership_test("model.accepts_missing", False))),
        "{model.name} does not accept missing values, and new rows may have some.",
    ),
    "scale": _NEGATIVE_INPUT_GUARD,
    "encode": _Guard(
        "must-encode", _has_role(*CATEGORICAL_ROLES), "A model cannot use categories until they are encoded."
    ),
}


def compile_guards(entries: Iterable[Entry]) -> list[Rule]:
    """Return one rule per distinct guard of `entries`, which forbids every step that the guard applies to."""
    forbidden_steps: dict[_Guard, set[tuple[str, str]]] = defaultdict(set)
    for slot, guard in _REQUIRED_SLOT_GUARDS.items():
        forbidden_steps[guard].add((slot, NONE))
    for entry in entries:
        for slot in entry.slots:
            for guard in (*_iter_input_guards(entry, slot), *_iter_output_guards(entry, slot)):
                forbidden_steps[guard].add((slot, entry.name))
    return [
        Rule(f"guard:{name}", when, forbids=frozenset(steps), because=because, source="step catalogue", pack=GUARD_PACK)
        for (name, when, because), steps in forbidden_steps.items()
    ]


def _iter_input_guards(entry: Entry, slot: str) -> Iterator[_Guard]:
    if slot in COLUMN_SLOTS and set(entry.roles) != set(ROLES):
        roles = [role for role in ROLES if role in entry.roles]
        because = f"The step applies to {', '.join(roles)} columns, and this one is {{column.role}}."
        yield _Guard(f"only-{'-'.join(roles)}", Not(_has_role(*roles)), because)
    task = "regression" if slot == TARGET_SLOT else entry.task
    if task:
        yield _Guard(f"only-{task}", Not(make_membership_test("task.kind", task)), f"The step applies to {task} only.")
    elif entry.learns_target and not entry.target_optional:
        yield _Guard("needs-target", make_membership_test("task.kind", UNSUPERVISED), "The step needs a target.")
    if entry.needs != "any" and slot in (*COLUMN_SLOTS, TARGET_SLOT):
        scope = "target" if slot == TARGET_SLOT else "column"
        is_in_domain = Compare(f"{scope}.min", "gt" if entry.needs == "positive" else "ge", 0)
        because = f"The step needs {entry.needs} values, and the {scope}'s minimum is {{{scope}.min}}."
        yield _Guard(f"{entry.needs}-{scope}", Not(is_in_domain), because)
    for fact in entry.requires:
        yield _Guard(f"needs-{fact}", Not(_is_true(fact)), f"The step needs {fact} to be true.")


def _iter_output_guards(entry: Entry, slot: str) -> Iterator[_Guard]:
    if not entry.portable:
        yield _Guard("portable", _is_true("request.portable"), "The step has no counterpart in scikit-learn.")
    if not entry.exportable:
        yield _Guard("exportable", _is_true("request.exportable"), "SQL and ONNX cannot run the step.")
    if slot == TARGET_SLOT:
        yield _Guard("target-once", _is_true("model.transforms_target"), "{model.name} already transforms its target.")
        yield from _TARGET_UNIT_GUARDS
        return
    if entry.mixes:
        because = "The step mixes several columns into one feature."
        yield _Guard("interpretable", _is_true("request.interpretable"), because)
    yield from _iter_monotone_guards(entry, slot)
    if entry.gives == "signed":
        because = "{model.name} does not accept negative values, which the step may output."
        yield _Guard("negative-output", _REJECTS_NEGATIVE, because)
    if entry.gives == "same_sign" and slot == "scale":
        yield _NEGATIVE_INPUT_GUARD
    if not entry.keeps_sparse:
        yield _make_sparse_guard(slot)


def _make_sparse_guard(slot: str) -> _Guard:
    stays_sparse = All((_is_true("table.sparse"), _is_true("model.accepts_sparse")))
    if slot not in COLUMN_SLOTS:
        return _Guard("sparse-table", stays_sparse, "The step would make a sparse table dense.")
    # A column that is declared categorical or datetime becomes dense in any case.
    is_dense_role = _has_role(*CATEGORICAL_ROLES, "datetime")
    when = All((*stays_sparse.parts, Not(is_dense_role)))
    return _Guard("sparse-column", when, "The step would make a sparse column dense.")


def _iter_monotone_guards(entry: Entry, slot: str) -> Iterator[_Guard]:
    """A monotonic constraint holds only if exactly one feature depends on the column, and preserves its order."""
    adds_features = entry.mixes or slot in ("derive", "expand")
    if slot in COLUMN_SLOTS and entry.name != MONOTONE and (adds_features or not entry.shipped):
        because = "The column has a monotonic constraint, and the step's features may not be monotone in it."
        yield _Guard("monotone-column", Compare("column.monotone", "known"), because)
