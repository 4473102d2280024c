"""Random packs over so few facts that the engine can run on every input that the rules distinguish."""

import operator
from itertools import product

import yaml
from hypothesis import strategies as st

from prepwise.core.facts import Facts
from prepwise.engine import decide, run_forward_chaining
from prepwise.errors import DataError, RuleError
from prepwise.rules.loader import load_rules_from_text
from prepwise.rules.patterns import Like, Words
from prepwise.rules.rulebase import RuleBase
from prepwise.steps.catalogue import describe_chain

ORDERINGS = st.sampled_from(["gt", "ge", "lt", "le"])


def make_comparisons(fact, *constants):
    return st.builds(lambda op, value: {fact: {op: value}}, ORDERINGS | st.just("in"), st.sampled_from(constants))


MEASURED = st.one_of(
    make_comparisons("column.distinct", 2, 2.5, 3),
    make_comparisons("column.min", 0),
    make_comparisons("column.max", 0),
    st.sampled_from([{"column.min": {a: 0}, "column.max": {b: 0}} for a, b in product(("gt", "ge"), ("lt", "le"))]),
    st.sampled_from([{"column.min": {"known": True}}, {"column.max": {"known": False}}, {"model.family": "knn"}]),
)
DERIVED = st.sampled_from([{"column.role": "numeric"}, {"column.role": "nominal"}, {"column.skewed": True}])
AGGREGATED = st.one_of(
    make_comparisons("table.numeric_columns", 1, 2),
    make_comparisons("table.nominal_levels", 4, 5),
    make_comparisons("table.range_ratio", 1, 4),
    make_comparisons("table.rows_per_column", 5),
)
NAMED = st.sampled_from(
    [
        {"column.name": test}
        for test in ("ab", {"like": "ab"}, {"like": "a*"}, {"like": ["*b", "c"]}, {"words": "* b"}, {"like": "?"})
    ]
)
CONSTRAINTS = st.sampled_from(
    [
        {"always": {"parse": "drop"}},
        {"always": {"scale": ["minmax", "maxabs"]}},
        {"never": {"scale": "minmax"}},
        {"never": {"impute": "median"}},
        {"never": {"scale": ["none", "standardize"], "impute": "mean"}},
        {"never": {"parse": "drop"}, "always": {"impute": "none"}},
        {"always": {"keeps_sparse": True}},
        {"never": {"column.role": "nominal"}},
    ]
)
DECISIONS = st.sampled_from(
    [
        *({"scale": step} for step in ("minmax", "maxabs", "none", ["standardize", "minmax"])),
        {"scale": "minmax", "impute": "median"},
        {"impute": "mean"},
        {"expand": "splines"},
        {"parse": "drop"},
        {"forbid": "minmax"},
        {"forbid": {"scale": "none"}},
        {"finding": "odd"},
        {"finding": {"kind": "odd", "severity": "error"}},
    ]
)


def make_conditions(atoms):
    def extend_conditions(parts):
        operands = st.lists(parts, min_size=2, max_size=3)
        return st.one_of(
            *(
                st.fixed_dictionaries({key: inner})
                for key, inner in (("all", operands), ("any", operands), ("not", parts))
            )
        )

    return st.recursive(atoms, extend_conditions, max_leaves=4)


def make_rules(atoms=MEASURED | DERIVED):
    def make_rule(when, then):
        return st.fixed_dictionaries({"when": make_conditions(when), "then": then, "priority": st.integers(1, 3)})

    deciding = make_rule(atoms, DECISIONS)
    roles = make_rule(MEASURED, st.sampled_from([{"column.role": "numeric"}, {"column.role": "nominal"}]))
    skew = make_rule(MEASURED, st.sampled_from([{"column.skewed": True}, {"column.skewed": False}]))
    return st.integers(0, 5).flatmap(lambda kind: [roles, skew, deciding][min(kind, 2)])


def make_invariants(atoms):
    return st.builds(lambda when, constraints: {"when": when, **constraints}, make_conditions(atoms), CONSTRAINTS)


@st.composite
def draw_edited_pair(draw, rule):
    old = draw(st.lists(rule, min_size=1, max_size=5))
    retained_rules = draw(st.permutations(old))[draw(st.integers(0, 1)) :]
    return old, retained_rules + draw(st.lists(rule, max_size=2))


def build_pack(rule_specs, invariants=()):
    """Build a pack without the step guards, which read facts that the inputs below do not vary."""
    fallbacks = [
        {"then": {"task.kind": "classification"}, "priority": 0},
        {"then": {"column.role": "numeric"}, "priority": 0},
    ]
    named = [{"id": f"r{number}", **rule} for number, rule in enumerate([*rule_specs, *fallbacks])]
    named_invariants = [{"id": f"i{number}", **invariant} for number, invariant in enumerate(invariants)]
    loaded = load_rules_from_text(yaml.safe_dump({"extends": None, "rules": named, "invariants": named_invariants}))
    return RuleBase(loaded.pack, loaded.written)


def make_facts(family, *columns):
    named = [
        {"column.name": f"x{index}"} | {name: value for name, value in column.items() if value is not None}
        for index, column in enumerate(columns)
    ]
    return Facts(shared={"model.family": family, "table.rows": 10, "table.columns": len(columns)}, columns=named)


# One value from each side of each constant. `text` represents the declared roles that no condition names.
ONE_COLUMN_INPUTS = [
    make_facts(family, {"column.distinct": distinct, "column.min": low, "column.max": high, "column.role": role})
    for family, distinct, low, high, role in product(
        ("knn", "svm"), (1, 2, 3, 4), (None, -1, 0, 1), (None, -1, 0, 1), (None, "numeric", "nominal", "text")
    )
    if (low is None) == (high is None) and (low is None or low <= high)
]
# One name for each satisfiable combination of the conditions in NAMED.
NAMES = ["ab", "AB", "aB", "a", "b", "c", "x", "xx", "ax", "xb", "axb", "a_b", "x_b", "b_", "a_b_"]
_COLUMNS = [
    *({"column.role": "numeric", "column.distinct": 3, "column.range": span} for span in (None, 1.0, 4.0, 5.0)),
    *({"column.role": "nominal", "column.distinct": distinct} for distinct in (1, 2, 3)),
    {"column.role": "constant", "column.distinct": 1},
]
THREE_COLUMN_INPUTS = [make_facts("knn", a, b, c) for a, (b, c) in product(_COLUMNS, product(_COLUMNS, _COLUMNS[1::2]))]


def read_aspects(rules, facts):
    """Return each aspect of the first column from the engine's trace, formatted as the audit formats it."""
    try:
        trace = decide(rules, facts)
    except (DataError, RuleError) as error:
        return {"outcome": "refused" if isinstance(error, DataError) else "no valid plan"}
    name = facts.columns[0]["column.name"]
    column_outcome = trace.by_column[name]
    if "column.role" not in column_outcome.derived or "task.kind" not in trace.table.derived:
        return {"outcome": "no valid plan"}
    aspects = {"outcome": "a plan", "task.kind": trace.table.derived["task.kind"].value}
    aspects["column.role"] = column_outcome.derived["column.role"].value
    aspects |= {
        slot: describe_chain(decision.steps)
        for slot, decision in (trace.table.decisions | column_outcome.decisions).items()
    }
    for finding in trace.findings:
        if finding.column in (None, name):
            aspects[f"{'table' if finding.column is None else 'column'} {finding.severity} {finding.kind}"] = "raised"
    return aspects


def compute_changes(old, new, facts):
    """Return the changes that a diff must list for `facts`, without the consequences of a new outcome, task or role."""
    before, after = read_aspects(old, facts), read_aspects(new, facts)
    for aspect in ("outcome", "task.kind", "column.role"):
        if before.get(aspect) != after.get(aspect):
            return {(aspect, before[aspect], after[aspect])}
    is_dropped = "drop" in (before.get("parse"), after.get("parse"))
    later_slots = ("derive", "impute", "shape", "scale", "encode", "expand")
    deltas = set()
    for aspect in before | after:
        default = "not raised" if " " in aspect else "none"
        if not (is_dropped and aspect in later_slots) and before.get(aspect, default) != after.get(aspect, default):
            deltas.add((aspect, before.get(aspect, default), after.get(aspect, default)))
    return deltas


def collect_facts(rules, facts):
    """Return the input and derived facts of the first column, by the names that regions use."""
    input_values = facts.shared | facts.columns[0]
    fact_table = run_forward_chaining(rules, facts).table
    derived = {fact.name: fact_table.get_values(fact.name)[0] for fact, _ in rules.strata if fact.per_column}
    return (
        input_values
        | fact_table.shared
        | derived
        | {f"declared {name}": input_values.get(name) for name in ("column.role", "task.kind")}
    )


def is_within_bound(bound, value):
    if bound.matches is not None:
        pattern = (Words if bound.words else Like)(bound.fact, "in", bound.like or bound.words)
        return pattern.evaluate(value) == bound.matches
    if value is None:
        return bool(bound.unknown)
    is_listed = value not in bound.none_of and (bound.one_of is None or value in bound.one_of)
    return is_listed and all(getattr(operator, op)(value, endpoint) for op, endpoint in bound.interval.items())


def is_in_region(region, values):
    return any(all(is_within_bound(bound, values.get(bound.fact)) for bound in part) for part in region.parts)
