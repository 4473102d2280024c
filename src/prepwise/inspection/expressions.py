"""Converts the values of an operation graph to symbolic expressions in the input columns and their original units."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from prepwise.core.naming import allocate_unique_name
from prepwise.ops import arithmetic, lookups
from prepwise.ops.base import FIRST_CATEGORY_CODE, FloatArray, Operation, ReadOperation
from prepwise.ops.calendar import Calendar
from prepwise.ops.categories import ReadCategories
from prepwise.ops.graph import Graph
from prepwise.ops.readers import ReadDates, ReadNumbers, ReadSparse

LinearCombination = dict[str, float]  # the weight of each term, keyed by the term's text
CONSTANT = ""  # the key of the constant term

_ZERO_TOLERANCE = 1e-14  # relative to the largest value of a piecewise constant function


@dataclass(frozen=True, eq=False)
class _PiecewiseConstant:
    """A function with one value per category or per interval of `argument`, and one for a missing value."""

    argument: str
    # With `categories`: unseen, missing, then each category. With `edges`: each interval, then missing.
    values: FloatArray
    categories: list[Any] | None = None
    edges: FloatArray | None = None


_Expression = LinearCombination | _PiecewiseConstant


class _AffineTerm(NamedTuple):
    """The expression slope · term + intercept."""

    term: str
    slope: float
    intercept: float

    def orient_values(self, values: Any) -> Any:
        """Reverse `values` if the slope is negative, so that they are ordered by the term."""
        return values if self.slope > 0 else values[::-1]

    def invert_values(self, values: Any) -> Any:
        """Convert ascending `values` of this expression to ascending values of the term."""
        return self.orient_values((np.asarray(values) - self.intercept) / self.slope)

    def replace_term(self, term: str) -> LinearCombination:
        return {term: self.slope, CONSTANT: self.intercept}


def combine_linearly(addends: Iterable[tuple[float, LinearCombination]], constant: float = 0) -> LinearCombination:
    """Return `constant` plus the sum of weight · combination over `addends`."""
    total: LinearCombination = defaultdict(float, {CONSTANT: constant})
    for weight, combination in addends:
        if weight:
            for term, term_weight in combination.items():
                total[term] += weight * term_weight
    return total


class ExpressionBuilder:
    """Builds the expression of each value id of `graph`. Long subexpressions get a name in `definitions`."""

    def __init__(self, graph: Graph, digits: int) -> None:
        self.definitions: dict[str, str] = {}
        self._graph = graph
        self._digits = digits
        self._producers = graph.find_producers(np.arange(graph.offsets[-1])).tolist()
        self._expressions: dict[int, _Expression] = {}  # keyed by value id
        self._parents: dict[int, Sequence[Sequence[int]]] = {}  # keyed by operation index
        self._names_by_text: dict[str, str] = {}  # the inverse of `definitions`
        self._used_names = {name for names in graph.get_source_columns() for name in names}

    def to_linear_combination(self, value_id: int) -> LinearCombination:
        """Return the expression of `value_id` as a weighted sum of terms."""
        expression = self._get_expression(value_id)
        if isinstance(expression, _PiecewiseConstant):
            return {self._format_piecewise(expression): 1}
        return expression

    def _get_expression(self, value_id: int) -> _Expression:
        if value_id not in self._expressions:
            producer = self._producers[value_id]
            operation = self._graph.operations[producer]
            index = value_id - self._graph.offsets[producer]
            if isinstance(operation, ReadOperation):
                self._expressions[value_id] = self._translate_reader(operation, index, value_id)
            else:
                if producer not in self._parents:
                    self._parents[producer] = operation.get_parents()
                parents = self._parents[producer][index]
                self._expressions[value_id] = self._translate_operation(operation, index, value_id, parents)
        return self._expressions[value_id]

    def _translate_reader(self, reader: ReadOperation, index: int, value_id: int) -> _Expression:
        source_columns = self._graph.get_source_columns()[value_id]
        term = ", ".join(name if name.isidentifier() else f"`{name}`" for name in source_columns)
        match reader:
            case ReadCategories():
                return _make_category_codes(term, reader.keys[index])
            case ReadNumbers() if index not in reader.picks:
                unit = reader.units.get(index, 1)
                sentinels = [*reader.codes.get(index, ()), *reader.missing]
                if sentinels:
                    term = f"gap_if({term}, {sentinels})"
                return {term: 1 / unit, CONSTANT: -reader.origins.get(index, 0) / unit}
            case ReadDates() | ReadSparse():
                return {term: 1}
        return {f"{reader.step}({term})[{index}]": 1}

    def _translate_operation(
        self, operation: Operation, index: int, value_id: int, parents: Sequence[int]
    ) -> _Expression:
        """Return the expression of output `index` of `operation`, which depends on the inputs at `parents`."""
        parent_ids = [int(operation.inputs[parent]) for parent in parents]
        first_input = self._get_expression(parent_ids[0])
        if isinstance(first_input, _PiecewiseConstant):
            folded_values = _fold_constants(operation, index, parents[0], first_input.values)
            if folded_values is not None:
                return replace(first_input, values=folded_values)

        inputs = [self.to_linear_combination(parent_id) for parent_id in parent_ids]
        match operation:
            case arithmetic.Affine():
                unit = operation.unit[index]
                return combine_linearly([(1 / unit, inputs[0])], -operation.centre[index] / unit)
            case arithmetic.Sum():
                weights = operation.weights[index][operation.terms[index] >= 0]
                return combine_linearly(zip(weights, inputs, strict=True))
            case arithmetic.MatrixProduct():
                return combine_linearly(zip(operation.matrix[:, index], inputs, strict=True), -operation.centre[index])
            case arithmetic.Product():
                return self._translate_product(inputs, parent_ids)
            case arithmetic.Function():
                return {f"{operation.name}({self._format_combination(inputs[0])})": 1}
            case Calendar():
                return {f"{operation.parts[index]}({self._format_combination(inputs[0])})": 1}
            case arithmetic.Fill() | arithmetic.Clip() | arithmetic.SoftClip() | arithmetic.Bin() | lookups.Match():
                argument = self._to_affine_term(inputs[0], parent_ids[0])
                return self._translate_in_original_units(operation, index, value_id, argument)
        arguments = ", ".join(map(self._format_combination, inputs))
        return {self._define_name(value_id, f"{operation.step}({arguments})[{index}]"): 1}

    def _translate_product(self, inputs: list[LinearCombination], input_ids: list[int]) -> LinearCombination:
        """Write Π (slope · term + intercept) as Π slope · Π (term + intercept / slope)."""
        if len(inputs) == 1:
            return inputs[0]
        factors, slopes = [], []
        for combination, value_id in zip(inputs, input_ids, strict=True):
            term, slope, intercept = self._to_affine_term(combination, value_id)
            if intercept:
                term = f"({self._format_combination({term: 1, CONSTANT: intercept / slope})})"
            factors.append(term)
            slopes.append(slope)
        return {" * ".join(factors): float(np.prod(slopes))}

    def _translate_in_original_units(
        self, operation: Any, index: int, value_id: int, argument: _AffineTerm
    ) -> _Expression:
        """Rewrite an operation on slope · term + intercept as an operation on the term, with converted constants."""
        term = argument.term
        match operation:
            case arithmetic.Bin():
                edges = argument.invert_values(operation.edges[index])
                bin_indices = argument.orient_values(np.arange(len(edges) + 1.0))
                return _PiecewiseConstant(term, np.append(bin_indices, np.nan), edges=edges)
            case lookups.Match():
                text = self._format_combination(argument.replace_term(term))
                return _make_category_codes(text, operation.keys[index].tolist())
            case arithmetic.Fill():
                (fill_value,) = argument.invert_values([operation.values[index]])
                return argument.replace_term(f"fill({term}, {self._format_number(fill_value)})")
            case arithmetic.SoftClip():
                fences = argument.invert_values(operation.fences[:, index])
                knees = abs(argument.orient_values(operation.knees[:, index]) / argument.slope)
                text = f"soft_clip({term}, {self._format_numbers([*fences, *knees])})"
                return argument.replace_term(self._define_name(value_id, text))
        clipped = self._translate_clip(operation, index, argument)
        if (operation.low[index], operation.high[index]) == (0, 1):
            # A gate gets a name, so that its steep slope does not distort the weight of the product that uses it.
            return {self._define_name(value_id, self._format_combination(clipped)): 1}
        return clipped

    def _translate_clip(self, operation: arithmetic.Clip, index: int, argument: _AffineTerm) -> LinearCombination:
        low, high = argument.invert_values([operation.low[index], operation.high[index]])
        has_low, has_high = np.isfinite(low), np.isfinite(high)
        if has_low and has_high:
            return argument.replace_term(f"clip({argument.term}, {self._format_numbers([low, high])})")
        if not has_low and not has_high:
            return argument.replace_term(argument.term)
        # A one-sided clip is written as a hinge: max(x, knot) = max(x − knot, 0) + knot.
        function_name, knot = ("max", low) if has_low else ("min", high)
        hinge = f"{function_name}({self._format_combination({argument.term: 1, CONSTANT: -knot})}, 0)"
        return {hinge: argument.slope, CONSTANT: argument.intercept + argument.slope * knot}

    def _to_affine_term(self, combination: LinearCombination, value_id: int) -> _AffineTerm:
        """Express `combination` with a single term. A combination of several terms gets a name."""
        terms = [term for term, weight in combination.items() if term != CONSTANT and weight]
        if len(terms) != 1:
            return _AffineTerm(self._define_name(value_id, self._format_combination(combination)), 1, 0)
        return _AffineTerm(terms[0], combination[terms[0]], combination.get(CONSTANT, 0))

    def _define_name(self, value_id: int, text: str) -> str:
        """Return the name of the expression `text`: its source column's name, or "z", with a numeric suffix."""
        if text not in self._names_by_text:
            first_column, *other_columns = self._graph.get_source_columns()[value_id]
            base_name = first_column if first_column.isidentifier() and not other_columns else "z"
            self._used_names.add(base_name)
            name = allocate_unique_name(base_name, self._used_names)
            self._names_by_text[text] = name
            self.definitions[name] = text
        return self._names_by_text[text]

    def _format_number(self, value: float) -> str:
        return f"{value + 0:.{self._digits}g}"  # adding 0 converts -0.0 to 0.0

    def _format_numbers(self, values: Iterable[float]) -> str:
        return ", ".join(map(self._format_number, values))

    def _format_combination(self, combination: LinearCombination) -> str:
        addends = [
            term if weight == 1 else f"{self._format_number(weight)} * {term}"
            for term, weight in combination.items()
            if term != CONSTANT and weight
        ]
        constant = combination.get(CONSTANT, 0)
        if constant or not addends:
            addends.append(self._format_number(constant))
        text = addends[0]
        for addend in addends[1:]:
            text += f" - {addend[1:]}" if addend.startswith("-") else f" + {addend}"
        return text

    def _format_piecewise(self, function: _PiecewiseConstant) -> str:
        zero_threshold = _ZERO_TOLERANCE * np.fmax.reduce(abs(function.values))
        values = [self._format_number(0 if abs(value) < zero_threshold else value) for value in function.values]
        if function.edges is not None:
            *bin_values, missing_value = values
            edges = self._format_numbers(function.edges)
            return f"bins({function.argument}, [{edges}], [{', '.join(bin_values)}], gap={missing_value})"

        unseen_value, missing_value, *category_values = values
        values_by_category = {
            category: value
            for category, value in zip(function.categories or (), category_values, strict=True)
            if value != unseen_value
        }
        is_indicator = unseen_value == missing_value == "0" and list(values_by_category.values()) == ["1"]
        if is_indicator:
            (category,) = values_by_category
            return f"({function.argument} == {category!r})"
        entries = ", ".join(f"{category!r}: {value}" for category, value in values_by_category.items())
        return f"levels({function.argument}, {{{entries}}}, other={unseen_value}, gap={missing_value})"


def _make_category_codes(argument: str, categories: list[Any]) -> _PiecewiseConstant:
    """Return the function that maps `argument` to its category code."""
    codes = np.arange(FIRST_CATEGORY_CODE + len(categories), dtype=np.float64)
    return _PiecewiseConstant(argument, codes, categories=categories)


def _fold_constants(operation: Operation, index: int, parent: int, values: FloatArray) -> Any:
    """Apply output `index` of a unary `operation` to `values`, or return None if it is better written symbolically."""
    match operation:
        case lookups.Lookup():
            return operation.tables[index][values.astype(np.intp)]
        case lookups.OneHot():
            return (operation.tables[parent][values.astype(np.intp)] == index).astype(np.float64)
        case arithmetic.Fill():
            return np.where(np.isnan(values), operation.values[index], values)
        case arithmetic.SoftClip() | arithmetic.Clip() | arithmetic.Function():
            return operation.run(np.repeat(values[:, None], operation.width, axis=1))[:, index]
    return None
