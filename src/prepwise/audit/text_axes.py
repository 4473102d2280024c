"""Solver variables for text facts: a choice among the literals in the rules, and a boolean for each pattern.

The booleans start unconstrained. If an assignment is impossible for any string, a lemma excludes it and the query is
repeated (lazy theory refinement).
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, combinations, count, islice, product
from typing import Any

from prepwise.audit.automaton import Automaton
from prepwise.audit.axes import OTHER_TEXT, ChoiceAxis, Interval
from prepwise.audit.bounds import Bound
from prepwise.audit.solver import Assignment, Solver, SolverLimitError, Term
from prepwise.rules.conditions import Compare
from prepwise.rules.patterns import Like, Words

_QUICK_SEARCH_STEPS = 300
_MAX_SEARCH_STEPS = 50_000
_MAX_CASE_VARIANTS = 4096


def split_pattern(pattern: Like) -> list[Like]:
    """Return the patterns that get a boolean each. Globs are separated, so that a region can name the edited one."""
    if isinstance(pattern, Words):
        return [pattern]
    return [Like(pattern.fact, "in", (glob.casefold(),)) for glob in pattern.value]


class PatternAxis(ChoiceAxis):
    """A boolean variable for whether the text matches `pattern`."""

    def __init__(self, solver: Solver, pattern: Like) -> None:
        self.pattern = pattern
        self.matches = solver.create_bool()
        super().__init__(solver, {False: solver.make_not(self.matches), True: self.matches})

    def to_bound(self, name: str, anchor: Interval, excluded: Collection[Interval]) -> Bound:
        if isinstance(self.pattern, Words):
            return Bound(fact=self.pattern.fact, matches=anchor, words=self.pattern.value)
        return Bound(fact=self.pattern.fact, matches=anchor, like=self.pattern.value)


class TextAxis(ChoiceAxis):
    """A text variable: one of `literals` or `OTHER_TEXT`, together with the `patterns` that it matches."""

    def __init__(self, solver: Solver, options: Mapping[Any, Term], comparisons: Iterable[Compare]) -> None:
        super().__init__(solver, options)
        self.literals = [text for text in options if text not in (None, OTHER_TEXT)]
        patterns = dict.fromkeys(
            pattern
            for comparison in comparisons
            if isinstance(comparison, Like)
            for pattern in split_pattern(comparison)
        )
        self.patterns = {pattern: PatternAxis(solver, pattern) for pattern in patterns}
        if not patterns:
            return
        is_other = options[OTHER_TEXT]
        for pattern, axis in self.patterns.items():
            is_matching_literal = solver.make_or(options[text] for text in self.literals if pattern.evaluate(text))
            solver.add_constraint(solver.make_or([is_other, axis.matches == is_matching_literal]))
        self._reserved_pattern = _make_reserved_pattern(self.literals)
        self._automaton = Automaton([*patterns, self._reserved_pattern])
        self._search_cache: dict[tuple[frozenset[Like], frozenset[Like]], str | None] = {}
        default_text = next(f"x{number}" for number in count(1) if f"x{number}" not in options)
        safe_assumptions = (
            solver.make_or([solver.make_not(is_other), formula]) for formula in self._encode_matches(default_text)
        )
        solver.add_theory_checker(self._generate_lemmas, safe_assumptions)

    def encode_equals(self, value: Any) -> Term:
        if value is None or value in self.options:
            return super().encode_equals(value)
        return self.solver.make_and([self.options[OTHER_TEXT], *self._encode_matches(value)])

    def encode_comparison(self, comparison: Compare) -> Term:
        if isinstance(comparison, Like):
            return self.solver.make_or(self.patterns[pattern].matches for pattern in split_pattern(comparison))
        return super().encode_comparison(comparison)

    def read_text(self, model: Assignment, preferred_text: str) -> str | None:
        """Return a string that is consistent with `model`: `preferred_text` if possible."""
        value = self.read_value(model)
        if value != OTHER_TEXT:
            return None if value is None else str(value)
        required = self._read_matched_patterns(model)
        text = preferred_text
        if self.patterns:
            text = self._find_text(required, self.patterns.keys() - required, _MAX_SEARCH_STEPS) or ""
        character_cases = (dict.fromkeys((character, character.swapcase())) for character in text)
        case_variants = map("".join, product(*character_cases))
        for candidate in chain([preferred_text], islice(case_variants, _MAX_CASE_VARIANTS)):
            if candidate in self.options:
                continue
            if {pattern for pattern in self.patterns if pattern.evaluate(candidate)} == required:
                return candidate
        return text

    def _encode_matches(self, text: str) -> list[Term]:
        return [axis.encode_equals(pattern.evaluate(text)) for pattern, axis in self.patterns.items()]

    def _read_matched_patterns(self, model: Assignment) -> set[Like]:
        return {pattern for pattern, axis in self.patterns.items() if model.is_true(axis.matches)}

    def _find_text(self, required: Collection[Like], excluded: Collection[Like], max_steps: int) -> str | None:
        key = (frozenset(required), frozenset(excluded))
        if key not in self._search_cache:
            all_excluded = [*excluded, self._reserved_pattern]
            self._search_cache[key] = self._automaton.find_text(required, all_excluded, max_steps)
        return self._search_cache[key]

    def _is_infeasible(self, required: Collection[Like], excluded: Collection[Like]) -> bool:
        return self._find_text(required, excluded, _MAX_SEARCH_STEPS) is None

    def _generate_lemmas(self, model: Assignment) -> list[Term]:
        """Return formulas that exclude `model` if no string has its pattern matches."""
        solver, is_other = self.solver, self.options[OTHER_TEXT]
        if not model.is_true(is_other):
            return []
        matched = self._read_matched_patterns(model)
        required = [pattern for pattern in self.patterns if pattern in matched]
        excluded = [pattern for pattern in self.patterns if pattern not in matched]
        with suppress(SolverLimitError):
            if self._find_text(required, excluded, _QUICK_SEARCH_STEPS) is not None:
                return []
        lemmas = []
        for conflict in self._find_conflicts(required, excluded):
            formulas = [self.patterns[pattern].encode_equals(pattern in matched) for pattern in conflict]
            lemmas.append(solver.make_not(solver.make_and([is_other, *formulas])))
        return lemmas

    def _find_conflicts(self, required: list[Like], excluded: list[Like]) -> Iterator[list[Like]]:
        """Yield small infeasible subsets of the patterns. Most conflicts are pairs, which are fast to check."""
        pairs = [list(pair) for pair in combinations(required, 2) if self._is_infeasible(pair, ())]
        if pairs:
            yield from pairs
            return
        for subset in (*([pattern] for pattern in required), required):
            if self._is_infeasible(subset, excluded):
                core = excluded
                for pattern in excluded:  # deletion-based minimization
                    reduced_core = [other for other in core if other != pattern]
                    if self._is_infeasible(subset, reduced_core):
                        core = reduced_core
                yield [*subset, *core]
                return


def _make_reserved_pattern(literals: Iterable[str]) -> Like:
    """Return a pattern for the strings that `OTHER_TEXT` cannot be: those whose case variants are all `literals`."""
    globs = []
    for text, variant_count in Counter(literal.casefold() for literal in literals).items():
        cased_character_count = sum(character != character.upper() for character in text)
        if variant_count >= 2**cased_character_count:
            globs.append("".join(f"[{character}]" if character in "*?[" else character for character in text))
    return Like("", "in", tuple(globs))
