"""The encoding of patterns is exact: a combination of matches is satisfiable if and only if a name has it."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prepwise import audit
from prepwise.audit.axes import OTHER_TEXT
from prepwise.audit.solver import Solver
from prepwise.audit.text_axes import TextAxis
from prepwise.rules.conditions import make_membership_test
from prepwise.rules.patterns import Like, Words

GLOBS = st.lists(st.sampled_from(["a", "b", "_", "*", "?", "[ab]", "[!a]", "["]), max_size=3).map("".join)
WORDS = st.lists(st.sampled_from(["a", "ab", "a|ba", "*"]), max_size=2).map(" ".join)
COMPARISONS = st.one_of(
    GLOBS.map(lambda glob: Like("name", "in", (glob,))),
    WORDS.map(lambda words: Words("name", "in", (words,))),
    st.sampled_from(["a", "A", "_", "ab"]).map(lambda name: make_membership_test("name", name)),
)
SHORT_NAMES = ["".join(letters) for length in range(5) for letters in product("aAbB_x[", repeat=length)]


@given(st.lists(COMPARISONS, min_size=1, max_size=4))
def test_pattern_encoding_is_sound_and_complete(comparisons):
    solver = Solver(60)
    literals = {value for comparison in comparisons if not isinstance(comparison, Like) for value in comparison.value}
    axis = TextAxis(solver, solver.create_choice([OTHER_TEXT, *sorted(literals)]), comparisons)
    observed_matches = {tuple(comparison.evaluate(name) for comparison in comparisons) for name in SHORT_NAMES}
    for matches in product((False, True), repeat=len(comparisons)):
        formulas = [
            axis.encode_comparison(comparison) if match else solver.make_not(axis.encode_comparison(comparison))
            for comparison, match in zip(comparisons, matches, strict=True)
        ]
        if solver.is_satisfiable(formulas):
            name = axis.read_text(solver.get_model(), "x1")
            assert tuple(comparison.evaluate(name) for comparison in comparisons) == matches, name
        else:
            assert matches not in observed_matches


@pytest.mark.parametrize(
    ("first", "second", "witness"),
    [("pii_*", "*_zip", "pii_zip"), ("pii_*", "geo_*", None), ("a?", "???", None), ("[0-4]", "[3-9]", "3")],
)
def test_patterns_tie_only_if_a_name_matches_both(write_pack, first, second, witness):
    rule = "{{id: {0}, when: {{column.name: {{like: '{1}'}}}}, then: {{scale: {0}}}}}"
    problems = audit.check(write_pack(rule.format("minmax", first), rule.format("maxabs", second))).problems
    assert [problem.witness.shown["column.name"].lower() for problem in problems] == ([witness] if witness else [])


def test_diff_compares_patterns_by_matched_names(write_pack):
    rule = "{id: r, when: {column.name: %s}, then: {parse: drop}}"
    wide = write_pack(rule % "{like: ['pii*', 'PII_*']}", name="wide.yaml")
    assert audit.diff(wide, write_pack(rule % "{like: [pii, 'pii?*']}")).verdict == "equal"
    exact, any_case = write_pack(rule % "gender", name="exact.yaml"), write_pack(rule % "{like: gender}")
    names = {difference.witness.shown["column.name"] for difference in audit.diff(exact, any_case).differences}
    assert names and all(name.lower() == "gender" != name for name in names)
