"""Translates the operation that reads categories to ONNX nodes."""

from collections.abc import Mapping, Sequence

import numpy as np

from prepwise.adapters.exports.reader_constants import INTEGER_PATTERN, CategoryTables, build_category_tables
from prepwise.adapters.exports.unicode import WHITESPACE, build_unnormalized_pattern, format_character_class
from prepwise.adapters.onnx.tensors import OnnxBuilder, Tensor, to_column_constants
from prepwise.errors import format_name_list
from prepwise.ops.base import MISSING_CODE, UNSEEN_CODE
from prepwise.ops.categories import ReadCategories

_COMMON_WHITESPACE = "\r\n\t\xa0"  # StringSplit strips only spaces
_MAX_PATTERN_LENGTH = 20_000  # RE2 limits the size of a compiled pattern


def translate_categories(reader: ReadCategories, builder: OnnxBuilder) -> Tensor:
    """Return the block of the category codes."""
    column_tables = [build_category_tables(reader, index) for index in range(reader.width)]
    for tables in column_tables:
        tables.lowercase.setdefault("none", MISSING_CODE)  # onnxruntime converts Python's None to "None"
    inputs = [builder.add_input(name, object) for name in reader.columns]
    # The string operators require at least one non-empty string, so one is appended as padding.
    strings = builder.concatenate_blocks([*inputs, builder.add_constant(np.array(["."], object))])
    codes = _encode_strings(strings, column_tables)

    def encode_irregular_strings() -> Tensor:
        stripped = _strip_common_whitespace(strings)
        final_codes = _replace_unseen(codes, _encode_strings(stripped, column_tables))
        return final_codes + _check_unseen_strings(stripped, final_codes, reader)

    # The slower path runs only for a batch with an unseen string that is not printable ASCII.
    is_regular = _to_block(strings("RegexFullMatch", pattern="[ -~]*"), reader.width)
    is_irregular = codes("Equal", UNSEEN_CODE)("And", is_regular("Not"))
    return builder.add_conditional(is_irregular.has_any(), encode_irregular_strings, codes)


def _encode_strings(strings: Tensor, column_tables: Sequence[CategoryTables]) -> Tensor:
    """Return the block of codes for the flat, padded `strings`."""
    column_count = len(column_tables)
    lowercase = _strip_to_block(_to_lowercase(strings), column_count)
    codes = _lookup_strings([tables.lowercase for tables in column_tables], lowercase)

    exact_mappings = [tables.exact for tables in column_tables]
    if any(exact_mappings):
        codes = _replace_unseen(_lookup_strings(exact_mappings, _strip_to_block(strings, column_count)), codes)

    integer_mappings = [
        {str(int(value)): code for value, code in tables.numeric.items() if value % 1 == 0} for tables in column_tables
    ]
    if any(integer_mappings):
        is_integer = lowercase("RegexFullMatch", pattern=INTEGER_PATTERN)
        # Other strings become -1e16, which is outside the range of the keys.
        numbers = is_integer("Where", lowercase, np.array("-1e16", object)).cast_to(np.float64)
        codes = _replace_unseen(codes, _lookup_strings(integer_mappings, numbers.cast_to(np.int64).cast_to(object)))
    return codes


def _to_lowercase(strings: Tensor) -> Tensor:
    # The operator's default locale is not installed on most servers.
    return strings("StringNormalizer", case_change_action="LOWER", is_case_sensitive=1, locale="C")


def _to_block(values: Tensor, column_count: int) -> Tensor:
    """Drop the last element of the flat `values`, which is the padding, and reshape the rest to a block."""
    return values("Slice", np.array([0]), np.array([-1]))("Reshape", np.array([column_count, -1]))


def _strip_to_block(strings: Tensor, column_count: int) -> Tensor:
    """Strip spaces from the flat, padded `strings`, and return them as a block."""
    stripped, _ = strings.builder.add_multi_output_node(2, "StringSplit", strings, maxsplit=0)
    return _to_block(stripped, column_count)


def _strip_common_whitespace(strings: Tensor) -> Tensor:
    """Strip each of `_COMMON_WHITESPACE` from the strings that have it only at their ends."""
    builder, space = strings.builder, format_character_class(WHITESPACE)
    for character in _COMMON_WHITESPACE:
        # With the suffix, every string has at least two substrings.
        suffixed = strings("StringConcat", np.array(character + ".", object))
        substrings, _ = builder.add_multi_output_node(2, "StringSplit", suffixed, delimiter=character, maxsplit=2)
        first, second = (substrings("Gather", np.array(index), axis=1) for index in (0, 1))
        is_trailing = strings("RegexFullMatch", pattern=f"[^{character}]*{character}{space}*")
        other_space = format_character_class(WHITESPACE.replace(character, ""))
        is_leading = strings(
            "RegexFullMatch", pattern=f"{other_space}*{character}[^{character}]*(?:{character}{space}*)?"
        )
        strings = is_trailing("Where", first, is_leading("Where", second, strings))
    return strings


def _check_unseen_strings(strings: Tensor, codes: Tensor, reader: ReadCategories) -> Tensor:
    """Return 0, or fail if an unseen string may be a category in a spelling that the lookup tables do not list."""
    block = _strip_to_block(_to_lowercase(strings), reader.width)
    space = format_character_class(WHITESPACE)
    is_suspect = block("RegexFullMatch", pattern=f"(?s){space}.*|.*{space}")
    # The patterns of all columns are combined, with the column index as prefix.
    patterns = []
    for index, keys in enumerate(reader.keys):
        patterns.append(f"{index} {build_unnormalized_pattern(keys)}")
        cased_keys = (key for key in keys if not key.isascii() and key.lower() != key.upper())
        patterns += [f"(?i:{index} {_escape_characters(key)})" for key in cased_keys]
    prefixed = _add_column_prefixes(block, reader.width)
    chunk_numbers = np.cumsum(list(map(len, patterns))) // _MAX_PATTERN_LENGTH
    for chunk in np.split(np.array(patterns, object), np.flatnonzero(np.diff(chunk_numbers)) + 1):
        is_suspect = is_suspect("Or", prefixed("RegexFullMatch", pattern="|".join(chunk)))
    message = (
        f"{block.name}: {format_name_list(reader.columns)} must be stripped, in lower case and in normal form NFKC"
    )
    return strings.builder.add_assertion(is_suspect("And", codes("Equal", UNSEEN_CODE)), message)


def _escape_characters(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


def _add_column_prefixes(strings: Tensor, column_count: int) -> Tensor:
    prefixes = to_column_constants([f"{index} " for index in range(column_count)], object)
    return strings.builder.add_node("StringConcat", prefixes, strings)


def _lookup_strings(mappings: Sequence[Mapping[str, int]], strings: Tensor) -> Tensor:
    """Look up each column of `strings` in its mapping. One hash table serves all, with the column index as prefix."""
    codes = {f"{index} {key}": code for index, mapping in enumerate(mappings) for key, code in mapping.items()}
    return _add_column_prefixes(strings, len(mappings)).map_values(codes, float(UNSEEN_CODE))


def _replace_unseen(codes: Tensor, fallback_codes: Tensor) -> Tensor:
    return codes("Equal", UNSEEN_CODE)("Where", fallback_codes, codes)
