"""Translates a tree ensemble to SQL.

A small ensemble becomes one CASE expression per tree. An engine compiles or allocates something for each node of such
an expression, so a large ensemble is stored in constant arrays instead, which a loop descends.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from math import inf

import numpy as np

from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import Operand, Sql, build_case, join_operands, reduce_terms
from prepwise.models.representation import LEAF, Tree, TreeEnsemble
from prepwise.ops.base import FloatArray


def build_tree_scores(ensemble: TreeEnsemble, features: Sequence[Sql], dialect: Dialect) -> list[Sql]:
    """Return the scores of `ensemble` for `features`."""
    trees = [tree._replace(thresholds=_convert_thresholds(tree, ensemble.single_precision)) for tree in ensemble.trees]
    inputs = _SplitInputs(trees, features, dialect)
    score_count = len(ensemble.intercepts)
    if sum(len(tree.left) for tree in trees) <= dialect.max_unrolled_tree_nodes:
        sums = _sum_case_expressions(trees, score_count, inputs, dialect)
    else:
        sums = _sum_array_lookups(trees, score_count, inputs, dialect)
    divisor = float(ensemble.divisor)
    return [total / divisor + intercept for total, intercept in zip(sums, ensemble.intercepts.tolist(), strict=True)]


def _convert_thresholds(tree: Tree, single_precision: bool) -> FloatArray:
    """Return finite thresholds for doubles.

    With `single_precision`, each is the largest double that rounds to a float32 of at most the model's threshold. The
    query then needs no cast to float32, which can overflow or underflow with an error.
    """
    thresholds = np.asarray(tree.thresholds, np.float64)
    if single_precision:
        with np.errstate(over="ignore"):
            nearest = thresholds.astype(np.float32)
            below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-inf)), nearest)
            midpoints = (below.astype(np.float64) + np.nextafter(below, np.float32(inf))) / 2
            thresholds = np.where(midpoints.astype(np.float32) == below, midpoints, np.nextafter(midpoints, -inf))
    return thresholds.clip(-sys.float_info.max, sys.float_info.max)


class _SplitInputs:
    """The forms of the features that the splits test. None of them is NULL."""

    def __init__(self, trees: Sequence[Tree], features: Sequence[Sql], dialect: Dialect) -> None:
        self._features = features
        self._dialect = dialect
        self.expressions: list[Sql] = []
        self._indices: dict[tuple[int, float | None], int] = {}
        categories: dict[int, set[float]] = defaultdict(set)
        for tree in trees:
            for node, node_categories in tree.categories.items():
                categories[int(tree.features[node])].update(map(float, node_categories))
        self._categories = {feature: np.array(sorted(values)) for feature, values in categories.items()}

    def get_input_index(self, tree: Tree, node: int) -> int:
        """Return the index in `expressions` of the input of a split.

        For a threshold, a missing value becomes the infinity on its side. For a set of categories, the input is an
        index into the table of `get_left_table`.
        """
        feature, fill_value = int(tree.features[node]), None
        if node not in tree.categories:
            fill_value = -inf if tree.missing_go_left[node] else inf
        if (feature, fill_value) not in self._indices:
            self._indices[feature, fill_value] = len(self.expressions)
            x = self._features[feature]
            if fill_value is None:
                categories = self._categories[feature]
                index = Sql("COALESCE({0}, {1})", self._dialect.find_key_index(categories, x), len(categories))
                self.expressions.append(build_case([(Sql("{0} IS NULL", x), len(categories) + 1)], index))
            else:
                self.expressions.append(Sql("COALESCE({0}, {1})", x, fill_value))
        return self._indices[feature, fill_value]

    def get_left_table(self, tree: Tree, node: int) -> FloatArray:
        """Return 1 or 0 for whether each listed category of the feature, any other, and a missing value go left."""
        is_listed = np.isin(self._categories[int(tree.features[node])], tree.categories[node])
        return np.append(is_listed, [False, tree.missing_go_left[node]]).astype(np.float64)


def _sum_case_expressions(trees: Sequence[Tree], score_count: int, inputs: _SplitInputs, dialect: Dialect) -> list[Sql]:
    terms: list[list[Operand]] = [[0.0] for _ in range(score_count)]
    for tree in trees:
        if tree.values.shape[1] == 1:
            # As a column of its own, a tree takes half the time to plan that it takes inside a long sum.
            value = _build_tree_case(tree, tree.values[:, 0], inputs, dialect).materialize()
            terms[tree.first_score_index].append(value)
            continue
        is_leaf = tree.left == LEAF
        leaf_index = _build_tree_case(tree, is_leaf.cumsum() - 1.0, inputs, dialect)
        for score_index, values in enumerate(tree.values[is_leaf].T, tree.first_score_index):
            terms[score_index].append(dialect.get_element(values, leaf_index))
    return [reduce_terms(score_terms, "+") for score_terms in terms]


def _build_tree_case(tree: Tree, values: FloatArray, inputs: _SplitInputs, dialect: Dialect) -> Sql:
    """Return a CASE expression for the entry of `values` at the leaf that a row reaches."""
    left, right = tree.left.tolist(), tree.right.tolist()
    sizes = [1] * len(left)
    for node in reversed(np.concatenate(_list_levels(tree)).tolist()):
        if left[node] != LEAF:
            sizes[node] += sizes[left[node]] + sizes[right[node]]
    fragments: list[Operand] = []

    def append_subtree(node: int) -> None:
        if left[node] == LEAF:
            fragments.append(float(values[node]))
            return
        # The smaller child is nested, and the larger one continues the CASE, so the nesting is at most log2(leaves).
        fragments.append("CASE")
        while left[node] != LEAF:
            nests_left = sizes[left[node]] <= sizes[right[node]]
            x = inputs.expressions[inputs.get_input_index(tree, node)]
            if node in tree.categories:
                goes_left = dialect.get_element(inputs.get_left_table(tree, node), x)
                fragments.extend([" WHEN ", goes_left, " = ", float(nests_left), " THEN "])
            else:
                fragments.extend([" WHEN ", x, " <= " if nests_left else " > ", float(tree.thresholds[node]), " THEN "])
            append_subtree(left[node] if nests_left else right[node])
            node = right[node] if nests_left else left[node]
        fragments.extend([" ELSE ", float(values[node]), " END"])

    append_subtree(0)
    return Sql.from_fragments(fragments)


def _list_levels(tree: Tree) -> list[np.ndarray]:
    """Return the nodes at each depth of `tree`."""
    levels = [np.zeros(1, np.intp)]
    while len(splits := levels[-1][tree.left[levels[-1]] != LEAF]):
        levels.append(np.column_stack([tree.left[splits], tree.right[splits]]).ravel())
    return levels


def _sum_array_lookups(trees: Sequence[Tree], score_count: int, inputs: _SplitInputs, dialect: Dialect) -> list[Sql]:
    groups = defaultdict(list)
    for tree in trees:
        groups[tree.first_score_index].append(tree)
    sums = [Sql("{0}", 0.0) for _ in range(score_count)]
    for first_score_index, group in groups.items():
        leaves, values = _find_leaves(group, inputs, dialect)
        for score_index, score_values in enumerate(values.T, first_score_index):
            sums[score_index] = dialect.sum_elements(score_values, leaves)
    return sums


def _find_leaves(trees: Sequence[Tree], inputs: _SplitInputs, dialect: Dialect) -> tuple[Sql, FloatArray]:
    """Return an array with the number of the leaf that a row reaches in each tree, and the values of the leaves.

    Splits are numbered from 1, and leaves from -1 downward. Split n has its children at 2n - 1 and 2n in `children`.
    """
    roots, children, leaf_values = [], [], []
    input_numbers: list[int] = []
    thresholds: list[float] = []
    table_starts: list[int] = []  # in `left_tables`, from 1; 0 for a split at a threshold
    left_tables: list[float] = []
    leaf_count = 0
    for tree in trees:
        is_leaf = tree.left == LEAF
        splits = np.flatnonzero(~is_leaf)
        numbers = np.where(is_leaf, -leaf_count - is_leaf.cumsum(), len(thresholds) + (~is_leaf).cumsum())
        roots.append(numbers[0])
        children += numbers[np.column_stack([tree.left[splits], tree.right[splits]])].ravel().tolist()
        leaf_values.append(tree.values[is_leaf])
        leaf_count += len(leaf_values[-1])
        thresholds += tree.thresholds[splits].tolist()
        for node in splits.tolist():
            input_numbers.append(inputs.get_input_index(tree, node) + 1)
            table_starts.append(len(left_tables) + 1 if node in tree.categories else 0)
            if node in tree.categories:
                left_tables += inputs.get_left_table(tree, node).tolist()

    # The alias keeps the array outside the loop.
    row = join_operands(inputs.expressions or [0.0], template=dialect.array_template).materialize()

    def get_integer(values: Sequence[float], number: Operand) -> Sql:
        return dialect.index_array(dialect.format_integer_array(values), number)

    def build_child(node: str) -> Sql:
        def get_input() -> Sql:
            return dialect.index_array(row, get_integer(input_numbers, node))

        threshold = dialect.index_array(dialect.format_double_array(thresholds), node)
        goes_left = Sql("CAST({0} <= {1} AS INT)", get_input(), threshold)
        if left_tables:
            table_start, is_categorical = (get_integer(table_starts, node) for _ in range(2))
            entry = get_integer(left_tables, Sql("{0} + CAST({1} AS INT)", table_start, get_input()))
            goes_left = build_case([(Sql("{0} > 0", is_categorical), entry)], goes_left)
        return get_integer(children, Sql("2 * {0} - {1}", node, goes_left))

    depth = max(len(_list_levels(tree)) for tree in trees) - 1
    return dialect.descend_trees(dialect.format_integer_array(roots), depth, build_child), np.concatenate(leaf_values)
