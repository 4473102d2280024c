import subprocess
import sys

import pytest

from prepwise.core.facts import Facts
from prepwise.engine import decide
from prepwise.errors import RuleError
from prepwise.rules.loader import load_rules_from_text


def run_rules(rules, *columns, header=""):
    pack = load_rules_from_text(f"{header}\nrules:\n" + "".join(f"  - {rule}\n" for rule in rules))
    named_columns = tuple(
        {"column.name": f"c{index}", "column.number_share": 1.0, **facts} for index, facts in enumerate(columns)
    )
    return decide(pack, Facts(shared={"table.rows": 50}, columns=named_columns))


def get_scale_rule(trace, column="c0"):
    decision = trace.by_column[column].decisions.get("scale")
    return decision and decision.rule


def test_decide_selects_highest_priority_and_records_rejected_proposals():
    rules = ["{id: a, then: {scale: minmax}, priority: 40}", "{id: b, then: {scale: maxabs}, priority: 50}"]
    decision = run_rules(rules, {}).by_column["c0"].decisions["scale"]
    assert (decision.rule, [(proposal.rule, proposal.forbidden_by) for proposal in decision.losers]) == (
        "b",
        [("a", None)],
    )


def test_decide_rejects_forbidden_step_regardless_of_priority():
    rules = [
        "{id: a, then: {scale: minmax}, priority: 40}",
        "{id: b, then: {scale: maxabs}, priority: 99}",
        "{id: no-maxabs, then: {forbid: maxabs}, priority: 1}",
    ]
    decision = run_rules(rules, {}).by_column["c0"].decisions["scale"]
    assert (decision.rule, decision.losers[0].forbidden_by) == ("a", "no-maxabs")


def test_decide_rejects_step_with_unmet_precondition():
    trace = run_rules(["{id: a, then: {shape: log10}}"], {"column.min": 0.5}, {"column.min": 0.0})
    assert [trace.by_column[name].decisions["shape"].rule for name in ("c0", "c1")] == ["a", None]


def test_decide_raises_tie_error_only_for_different_steps():
    assert get_scale_rule(run_rules(["{id: a, then: {scale: minmax}}", "{id: b, then: {scale: minmax}}"], {})) == "a"
    with pytest.raises(RuleError, match=r"rules a \(minmax\) and b \(maxabs.* tie at priority 90"):
        run_rules(["{id: a, then: {scale: minmax}}", "{id: b, then: {scale: maxabs}}"], {})


@pytest.mark.parametrize(
    ("when", "fires"),
    [
        ("{column.range: {gt: 1}}", [False, True, False]),
        ("{column.range: {le: 1}}", [True, False, False]),
        ("{column.range: {ge: 1, lt: 2}}", [True, False, False]),
        ("{not: {column.range: {gt: 1}}}", [True, False, True]),
        ("{column.range: {known: false}}", [False, False, True]),
        ("{any: [{column.range: [2, 7]}, {column.range: {known: false}}]}", [False, True, True]),
    ],
)
def test_comparison_is_false_for_unknown_fact(when, fires):
    trace = run_rules(
        [f"{{id: a, when: {when}, then: {{scale: minmax}}}}"], {"column.range": 1.0}, {"column.range": 2.0}, {}
    )
    assert [get_scale_rule(trace, name) == "a" for name in ("c0", "c1", "c2")] == fires


def test_forward_chaining_uses_roles_and_aggregates():
    rules = [
        "{id: use, when: {column.odd: true}, then: {scale: minmax}}",
        "{id: derive, when: {table.range_ratio: {ge: 8}, column.range: 8}, then: {column.odd: true}}",
    ]
    columns = {"column.range": 8.0}, {"column.range": 1.0}, {"column.range": 0.01, "column.role": "nominal"}
    trace = run_rules(rules, *columns, header="facts: {column.odd: {}}")
    assert trace.table.derived["table.range_ratio"].value == 8
    assert (get_scale_rule(trace, "c0"), get_scale_rule(trace, "c1")) == ("use", None)
    assert trace.by_column["c0"].derived["column.odd"].rule == "derive"


def test_engine_imports_neither_pandas_nor_sklearn():
    code = "import sys, prepwise.engine; assert not {'pandas', 'sklearn'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
