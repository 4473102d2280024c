"""The checks of a request that has related tables, and their entries in the plan."""

from prepwise.core.plan import Plan
from prepwise.core.profile import Profile
from prepwise.errors import UsageError
from prepwise.rules.request import Request
from prepwise.rules.rulebase import RuleBase

_MATCHABLE_ROLES = ("nominal", "binary")


def check_related_request(pack: RuleBase, profile: Profile, request: Request) -> None:
    """Raise an error if `request` or `pack` cannot be combined with the relations of `profile`."""
    if not profile.relations:
        return
    if request.portable:
        raise UsageError("related= cannot be combined with portable=True, since scikit-learn has no point-in-time join")
    if not any("column.aggregated" in rule.facts for rule in pack.written):
        raise UsageError(
            f"related= requires the rules of the installed base pack, which pack {pack.name!r} does not extend"
        )
    main_names = set(profile.main_columns)
    for parameter, name in (("time", request.time), ("groups", request.groups)):
        if name is not None and name not in main_names:
            raise UsageError(f"{parameter}={name!r} must be a column of the main table, not of a related one")
    for relation in profile.relations:
        if relation.time is not None and request.time is None:
            raise UsageError(f"related table {relation.name!r} has a time, so the main table needs time= too")
        join_inputs = {*relation.left_on, request.time if relation.time else None}
        aggregated_names = () if relation.kind == "lookup" else relation.qualified_columns
        for name in request.monotone:
            if name in join_inputs or name in aggregated_names:
                raise UsageError(
                    f"monotone= cannot constrain column {name!r}, since the features of related table "
                    f"{relation.name!r} depend on it in no fixed direction"
                )


def add_relations(plan: Plan, profile: Profile, request: Request) -> Plan:
    """Return `plan` with the relations of `profile`, each with the categorical columns that both tables have.

    A main column qualifies if the plan uses it, or drops it only because it is the key of another join.
    """
    if not profile.relations:
        return plan
    columns = {column.name: column for column in plan.columns}
    keys = {name for relation in profile.relations for name in relation.left_on}
    main_names = {
        name
        for name in profile.main_columns
        if name not in (*request.monotone, *request.exclude, request.time)
        and (not columns[name].dropped or (name in keys and columns[name].role not in ("constant", "excluded")))
    }
    relations = []
    for relation in profile.relations:
        shared_columns = tuple(
            column
            for name, column in relation.qualified_columns.items()
            if column in main_names and columns[name].role in _MATCHABLE_ROLES and not columns[name].dropped
        )
        relations.append(relation.model_copy(update={"shared_columns": shared_columns}))
    return plan.model_copy(update={"relations": tuple(relations)})
