"""A thin wrapper around the z3 SMT solver."""

import time
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from prepwise.errors import import_extra

z3: Any = import_extra("z3", "audit")

Term = Any  # a z3 formula or numeric expression
_MAX_TIMEOUT_MS = 2**31
_MAX_RELAXATIONS = 4


class SolverLimitError(Exception):
    """A query reached a time or size limit. Callers report it, and never treat it as unsatisfiable."""


class Assignment:
    """A satisfying assignment of a query."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def is_true(self, formula: Term) -> bool:
        return bool(z3.Z3_get_bool_value(formula.ctx_ref(), self._model.eval(formula, True).ast) == z3.Z3_L_TRUE)

    def evaluate_number(self, term: Term) -> Fraction:
        return Fraction(z3.Z3_get_numeral_string(term.ctx_ref(), self._model.eval(term, True).ast))


# Returns lemmas: valid formulas that the assignment violates.
TheoryChecker = Callable[[Assignment], list[Term]]


class _CacheEntry(NamedTuple):
    source: Term  # referenced so that z3 does not reuse its address, which is the cache key
    result: Term


class Solver:
    """An incremental solver. Queries are passed as assumptions, so learned clauses carry over between them.

    Some calls use z3's C API, since its Python wrappers spend more time on type checks than z3 spends on solving.
    """

    def __init__(self, timeout_seconds: float) -> None:
        self._context = z3.Context()
        self._z3 = z3.SimpleSolver(ctx=self._context)
        self._z3.set(timeout=int(min(max(1, 1000 * timeout_seconds), _MAX_TIMEOUT_MS)))
        self._z3.set(relevancy=0)  # relevancy propagation takes 40% of the time on large packs
        self._timeout_seconds = timeout_seconds
        self._deadline = time.monotonic() + timeout_seconds
        self._literals: dict[int, _CacheEntry] = {}
        self._negations: dict[int, _CacheEntry] = {}
        self._theory_checkers: list[TheoryChecker] = []
        self._safe_assumptions: list[Term] = []
        self._assignment: Assignment | None = None
        self.true = z3.BoolVal(True, self._context)
        self.false = z3.BoolVal(False, self._context)

    def create_bool(self) -> Term:
        variable = z3.FreshBool(ctx=self._context)
        self._literals[variable.ast.value] = _CacheEntry(variable, variable)
        return variable

    def create_choice(self, values: Sequence[Any]) -> dict[Any, Term]:
        """Return a formula for each of `values`. Exactly one is true: the first, unless constraints exclude it."""
        options, none_selected = {}, self.true
        for value in reversed(values[1:]):
            options[value] = self.to_literal(self.make_and([none_selected, self.create_bool()]))
            none_selected = self.to_literal(self.make_and([none_selected, self.make_not(options[value])]))
        return {value: options.get(value, none_selected) for value in values}

    def create_number(self, *, is_integer: bool) -> Term:
        return z3.FreshInt(ctx=self._context) if is_integer else z3.FreshReal(ctx=self._context)

    def make_and(self, formulas: Iterable[Term]) -> Term:
        return self._join_formulas(z3.Z3_mk_and, formulas, self.true)

    def make_or(self, formulas: Iterable[Term]) -> Term:
        return self._join_formulas(z3.Z3_mk_or, formulas, self.false)

    def make_not(self, formula: Term) -> Term:
        address = formula.ast.value
        if address not in self._negations:
            negation = z3.BoolRef(z3.Z3_mk_not(self._context.ref(), formula.ast), self._context)
            self._negations[address] = _CacheEntry(formula, negation)
            is_literal = address in self._literals and self._literals[address].result is formula
            if is_literal:
                self._literals[negation.ast.value] = _CacheEntry(negation, negation)
        return self._negations[address].result

    def to_literal(self, formula: Term) -> Term:
        """Return a literal equivalent to `formula` (Tseitin encoding). Formulas common to two packs share one."""
        address = formula.ast.value
        if address not in self._literals:
            literal = self.create_bool()
            self._literals[address] = _CacheEntry(formula, literal)
            self.add_constraint(z3.BoolRef(z3.Z3_mk_eq(self._context.ref(), literal.ast, formula.ast), self._context))
        return self._literals[address].result

    def add_constraint(self, formula: Term) -> None:
        z3.Z3_solver_assert(self._context.ref(), self._z3.solver, formula.ast)

    def add_theory_checker(self, checker: TheoryChecker, safe_assumptions: Iterable[Term]) -> None:
        """Add a theory that z3 lacks. `checker` must accept every assignment that satisfies `safe_assumptions`."""
        self._theory_checkers.append(checker)
        self._safe_assumptions += map(self.to_literal, safe_assumptions)

    def is_satisfiable(self, formulas: Iterable[Term]) -> bool:
        """Check the conjunction of `formulas`. Afterwards call `get_model` if True, or `get_core_indices` if False."""
        literals = [self.to_literal(formula) for formula in formulas]
        # Theory checkers get slower as an assignment violates more safe assumptions, so these are relaxed gradually.
        assumptions, relaxation_count = self._safe_assumptions, 0
        while True:
            if self._check_assumptions([*literals, *assumptions]):
                if not relaxation_count:
                    return True
                lemmas = [lemma for checker in self._theory_checkers for lemma in checker(self.get_model())]
                if not lemmas:
                    return True
                for lemma in lemmas:
                    self.add_constraint(lemma)
                continue
            core_indices = set(self.get_core_indices(assumptions)) if assumptions else set()
            if not core_indices:
                return False
            relaxation_count += 1
            if relaxation_count < _MAX_RELAXATIONS:
                assumptions = [literal for index, literal in enumerate(assumptions) if index not in core_indices]
            else:
                assumptions = []

    def get_model(self) -> Assignment:
        """Return the satisfying assignment of the last query."""
        self._assignment = self._assignment or Assignment(self._z3.model())
        return self._assignment

    def get_core_indices(self, formulas: Sequence[Term]) -> list[int]:
        """Return the indices of the `formulas` that are in the unsatisfiable core of the last query."""
        context, core = self._context.ref(), self._z3.unsat_core()
        addresses = {z3.Z3_ast_vector_get(context, core.vector, index).value for index in range(len(core))}
        return [index for index, formula in enumerate(formulas) if self.to_literal(formula).ast.value in addresses]

    def find_preferred_model(self, constraints: Sequence[Term], preferences: Sequence[Term]) -> Assignment | None:
        """Return a model of `constraints`, or None. `preferences` are soft: the last of each conflict is dropped."""
        remaining = list(preferences)
        while not self.is_satisfiable([*constraints, *remaining]):
            core_indices = self.get_core_indices(remaining)
            if not core_indices:
                return None
            del remaining[core_indices[-1]]
        return self.get_model()

    def _check_assumptions(self, literals: Sequence[Term]) -> bool:
        self._assignment = None
        if time.monotonic() < self._deadline:
            array = (z3.Ast * len(literals))(*(literal.ast for literal in literals))
            result = z3.Z3_solver_check_assumptions(self._context.ref(), self._z3.solver, len(literals), array)
            if result != z3.Z3_L_UNDEF:
                return bool(result == z3.Z3_L_TRUE)
            reason = self._z3.reason_unknown()
            if reason not in ("timeout", "canceled"):
                raise SolverLimitError(f"the solver returned 'unknown' ({reason})")
        raise SolverLimitError(f"the solver reached its timeout of {self._timeout_seconds:g} seconds")

    def _join_formulas(self, connective: Any, formulas: Iterable[Term], identity: Term) -> Term:
        operands = [formula for formula in formulas if formula is not identity]
        if len(operands) < 2:
            return operands[0] if operands else identity
        array = (z3.Ast * len(operands))(*(operand.ast for operand in operands))
        return z3.BoolRef(connective(self._context.ref(), len(operands), array), self._context)
