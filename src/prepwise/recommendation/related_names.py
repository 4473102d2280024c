"""Rules see a related column as `table.column`. Name hints and exclusions also depend on the column's own name."""

from prepwise.core.facts import NAME_HINT, Facts
from prepwise.core.plan import DROP, StepSpec
from prepwise.core.profile import Profile
from prepwise.core.trace import Trace
from prepwise.engine import merge_derived_facts
from prepwise.engine.errors import InvariantError
from prepwise.profilers.names import compute_name_facts
from prepwise.rules.conditions import evaluate_condition
from prepwise.rules.rulebase import RuleBase

_DROP_CHAIN = (StepSpec(name=DROP),)


def pin_name_hints(facts: Facts, profile: Profile) -> Facts:
    """Return `facts` with the name hint of each related column pinned wherever its table's name would change it."""
    hints = {
        name: hint
        for name, column in _get_unqualified_names(profile).items()
        if (hint := compute_name_facts(column)["name_hint"]) != compute_name_facts(name)["name_hint"]
    }
    if not hints:
        return facts
    columns = tuple(
        column | {NAME_HINT: hints[name]} if (name := str(column["column.name"])) in hints else column
        for column in facts.columns
    )
    return facts.model_copy(update={"columns": columns})


def enforce_exclusions(rules: RuleBase, facts: Facts, trace: Trace, profile: Profile) -> None:
    """Apply each invariant that drops a column by name, such as `gender`, to a related `customers.gender` too."""
    names = _get_unqualified_names(profile)
    for invariant in rules.invariants if names else ():
        if not invariant.drops_columns:
            continue
        for column in facts.columns:
            name = str(column["column.name"])
            if name not in names or trace.by_column[name].decisions["parse"].steps == _DROP_CHAIN:
                continue
            values = merge_derived_facts(facts, trace, column) | {"column.name": names[name]}
            if values.get("column.relation_part") != "key" and evaluate_condition(invariant.when, values):
                raise InvariantError(
                    f"the invariant {invariant.id} ({invariant.location}) says {invariant.statement}, but the related "
                    f"column {name!r} is used; name it in exclude=",
                    invariant.id,
                )


def _get_unqualified_names(profile: Profile) -> dict[str, str]:
    return {name: column for relation in profile.relations for name, column in relation.qualified_columns.items()}
