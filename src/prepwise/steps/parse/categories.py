"""Parsing of categorical columns. Unlike scikit-learn's encoders, these steps accept mixed types and trim spaces."""

from typing import Any, NamedTuple

import numpy as np

from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.ops.base import FIRST_CATEGORY_CODE
from prepwise.ops.lookups import Lookup
from prepwise.steps.block import Block, RawColumns
from prepwise.steps.context import Context
from prepwise.steps.entry import step


class _Vocabulary(NamedTuple):
    """A column's training categories, in sorted order."""

    keys: list[str]
    names: list[str]
    counts: Any
    unseen_rate: float  # Good-Turing estimate: the fraction of values whose category is dropped or occurs once
    missing_fraction: float


def _fit_vocabulary(columns: RawColumns, name: str) -> _Vocabulary:
    table = columns.builder.table
    categories = table.get_column(name).as_strings().mask_sentinels(columns.declared.missing).categories
    min_count = MIN_CATEGORY_ROWS if columns.role == "text" else 1  # rare free text is private, and is not stored
    frequent_indices = np.flatnonzero(categories.counts >= min_count)
    keys = categories.keys.take(frequent_indices).to_pylist()
    names = categories.names.take(frequent_indices).to_pylist()
    counts = categories.counts[frequent_indices]

    is_numeric = all(key.isdigit() for key in keys)
    sort_strings = [key.zfill(30) if is_numeric else key.lower() for key in keys]
    # Among keys that differ only in case the most frequent sorts first, because an unseen variant is mapped to it.
    sort_keys = list(zip(sort_strings, (-counts).tolist(), strict=True))
    order = sorted(range(len(keys)), key=sort_keys.__getitem__)

    present_count = categories.counts.sum()
    rare_count = categories.counts[categories.counts < max(min_count, 2)].sum()
    return _Vocabulary(
        keys=[keys[index] for index in order],
        names=[names[index] for index in order],
        counts=counts[order],
        unseen_rate=float(rare_count / max(present_count, 1)),
        missing_fraction=1 - present_count / table.row_count,
    )


def _find_non_ascii_variants(columns: RawColumns, name: str, keys: list[str]) -> list[str]:
    """Return the non-ASCII training strings of `keys`. SQL and ONNX lack Unicode normalization, so they need a list."""
    import pyarrow.compute as pc

    from prepwise.data.values.column import match_regex, to_category_keys, to_numpy_mask, to_string_array

    column = columns.builder.table.get_column(name).as_strings()
    is_variant = match_regex(column.dictionary, "[^ -~]") & (column.counts > 0)
    if is_variant.any():
        is_variant &= to_numpy_mask(pc.is_in(column.keys, to_category_keys(to_string_array(keys))))
    return sorted(column.dictionary.filter(is_variant).to_pylist())


def _add_category_parser(columns: RawColumns, vocabularies: list[_Vocabulary]) -> Block:
    from prepwise.ops.categories import ReadCategories
    from prepwise.ops.input_validation import find_complete_columns

    variants_by_column = {}
    for index, (name, vocabulary) in enumerate(zip(columns.names, vocabularies, strict=True)):
        if variants := _find_non_ascii_variants(columns, name, vocabulary.keys):
            variants_by_column[index] = variants
    parser = ReadCategories(
        columns=columns.names,
        keys=[vocabulary.keys for vocabulary in vocabularies],
        missing=columns.declared.missing,
        spellings=variants_by_column,
        novelty=[vocabulary.unseen_rate for vocabulary in vocabularies],
        complete=find_complete_columns([vocabulary.missing_fraction for vocabulary in vocabularies]),
    )
    return columns.builder.add_parser(parser).set_categories([vocabulary.names for vocabulary in vocabularies])


@step(
    "spelling",
    "parse categories verbatim",
    "parse",
    summary="Parses categories that differ in case or leading zeros; it differs from `label` only when portable.",
    roles=CATEGORICAL_ROLES,
    gives="nonnegative",
    portable=True,
)
@step("label", "parse categories", "parse", roles=CATEGORICAL_ROLES, gives="nonnegative", portable=True)
def parse_categories(columns: RawColumns, context: Context) -> Block:
    """Parses categories, ignoring surrounding whitespace, and case unless it distinguishes frequent categories.

    Dictionary encoding, with reserved codes for missing and unseen values. In free text, a string is a category only if
    it occurs at least five times.
    """
    return _add_category_parser(columns, [_fit_vocabulary(columns, name) for name in columns.names])


@step("flag", "binary encoding", "parse", roles=("binary",), gives="nonnegative", portable=True)
def parse_binary(columns: RawColumns, context: Context) -> Block:
    """Encodes two categories as 0 and 1, and any other value as missing.

    The two most frequent categories are used, in sorted order. A column with fewer than two categories is encoded as 1
    if the value is present and 0 if it is missing.
    """
    vocabularies = [_fit_vocabulary(columns, name) for name in columns.names]
    tables = []
    for vocabulary in vocabularies:
        if len(vocabulary.keys) < 2:
            table = np.array([1.0, 0.0, 1.0])  # unseen, missing, the only category
        else:
            table = np.full(FIRST_CATEGORY_CODE + len(vocabulary.keys), np.nan)
            most_frequent = np.sort(np.argsort(-vocabulary.counts, kind="stable")[:2])
            table[FIRST_CATEGORY_CODE + most_frequent] = 0, 1
        tables.append(table)
    block = _add_category_parser(columns, vocabularies).apply(Lookup(tables=tables))
    for index, vocabulary in enumerate(vocabularies):
        if len(vocabulary.names) == 2 and vocabulary.counts[1] >= MIN_CATEGORY_ROWS:
            block[index].record_statistics(level_of_1=vocabulary.names[1])
    return block


@step("rank", "ordinal encoding", "parse", roles=("numeric", "ordinal"), gives="nonnegative", portable=True)
def parse_ordinal(columns: RawColumns, context: Context) -> Block:
    """Encodes ordered categories as 1, 2, 3, … in the declared order, a recognized order, or else alphabetically.

    A category outside the scale becomes a missing value, and emits a warning if it occurs in training.
    """
    from prepwise.data.values.ordinal_scales import infer_category_ranks
    from prepwise.ops.input_validation import warn_about_column

    scales, tables = [], []
    for name in columns.names:
        observed = _fit_vocabulary(columns, name)
        ranks = infer_category_ranks(observed.keys, columns.declared.levels)
        if not ranks:
            ranks = {key: rank for rank, key in enumerate(observed.keys, 1)}
        undeclared_count = len(set(observed.keys) - set(ranks))
        if undeclared_count:
            message = f"{undeclared_count} of its {len(observed.keys)} categories are not declared"
            warn_about_column(name, f"{message}, and are treated as missing")
        # The vocabulary is the entire scale, so a category that is absent from training still gets its rank.
        scales.append(observed._replace(keys=list(ranks), names=list(ranks), counts=None, unseen_rate=1.0))
        tables.append([np.nan, np.nan, *ranks.values()])
    return _add_category_parser(columns, scales).apply(Lookup(tables=tables))
