"""The characters that the pipeline strips or normalizes. The engines lack Unicode's compatibility equivalences."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import chain, groupby

from prepwise.data.files.type_inference import PADDING_CHARACTERS

WHITESPACE = "".join(character for character in map(chr, range(0x3001)) if character.isspace())

# The blocks of Unicode that have decomposable characters. Hangul syllables are never changed by NFKC.
_DECOMPOSABLE_BLOCKS = (
    range(0x80, 0x3400),
    range(0xA600, 0xAC00),
    range(0xF900, 0x10000),
    range(0x1D400, 0x1D800),
    range(0x1EE00, 0x1FC00),
    range(0x2F800, 0x2FA20),
)
_HANGUL_JAMO = range(0x1100, 0x1200)  # they compose to syllables


def fold_text(text: str) -> str:
    """Return `text` in NFKC and lower case."""
    return unicodedata.normalize("NFKC", text).lower()


@cache
def get_compatibility_forms() -> dict[str, str]:
    """Return the NFKC form of each character that NFKC changes, such as a full-width letter or a ligature."""
    characters = map(chr, chain(*_DECOMPOSABLE_BLOCKS))
    return {
        character: unicodedata.normalize("NFKC", character)
        for character in characters
        if not unicodedata.is_normalized("NFKC", character)
    }


@cache
def _get_characters_by_decomposition() -> dict[frozenset[str], list[str]]:
    characters_by_decomposition: dict[frozenset[str], list[str]] = {}
    for character in get_compatibility_forms():
        decomposition = frozenset(unicodedata.normalize("NFD", fold_text(character)))
        characters_by_decomposition.setdefault(decomposition, []).append(character)
    return characters_by_decomposition


@cache
def find_equivalent_characters(alphabet: frozenset[str]) -> frozenset[str]:
    """Return the characters that normalization or a file reader can turn into, or merge with, those of `alphabet`."""
    components = set(unicodedata.normalize("NFD", "".join(alphabet)))
    equivalents = {
        character for character in components if unicodedata.combining(character) or ord(character) in _HANGUL_JAMO
    }
    for decomposition, characters in _get_characters_by_decomposition().items():
        if decomposition <= components:
            equivalents.update(characters)
    return frozenset(equivalents | set(PADDING_CHARACTERS).difference(WHITESPACE))


def build_unnormalized_pattern(keys: Iterable[str]) -> str:
    """Return a regular expression for the lower-case strings that may equal one of `keys` only after normalization."""
    alphabet = frozenset(fold_text("".join(keys))) - {"\0"}
    equivalents = find_equivalent_characters(alphabet)
    letters = alphabet.union(unicodedata.normalize("NFD", "".join(alphabet)), "".join(alphabet).upper())
    other_class = format_character_class(letters | {" "})
    return f"{other_class}*(?:{format_character_class(equivalents)}{other_class}*)+"


def format_character_class(characters: Iterable[str]) -> str:
    """Return a bracket expression that matches each of `characters`, in the syntax that all engines share."""

    def escape_character(code_point: int) -> str:
        character = chr(code_point)
        return f"\\{character}" if character in "\\]^-[&$" else character

    ranges = []
    # Consecutive code points have the same difference from their rank.
    for _, group in groupby(enumerate(sorted(set(map(ord, characters)))), lambda pair: pair[1] - pair[0]):
        first, *others = (escape_character(code_point) for _, code_point in group)
        ranges.append(f"{first}-{others[-1]}" if len(others) > 1 else first + "".join(others))
    return f"[{''.join(ranges)}]"
