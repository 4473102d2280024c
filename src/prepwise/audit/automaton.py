"""Find a string that matches some patterns and not others, or prove that none exists.

All patterns run as one bit-parallel NFA (the shift-and algorithm), with one state bit per position in each glob.
"""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import count, product
from typing import NamedTuple

from prepwise.audit.solver import SolverLimitError
from prepwise.rules.patterns import ANY_WORDS, Like, Words, parse_word_pattern

_TOKEN = re.compile(r"\[!?+\]?+[^\]]*\]|\*+|.", re.DOTALL)
_WORD_BOUNDARY = ""  # a symbol that emits no character and capitalizes the next letter
_MAX_GLOBS = 10_000  # in the expansion of one word pattern


class _SearchNode(NamedTuple):
    distance: int  # the minimum number of characters that the required patterns still need
    insertion_order: int
    state: int
    in_word: bool
    symbols: list[str]


class Automaton:
    def __init__(self, patterns: Sequence[Like]) -> None:
        self._pattern_masks: dict[Like, int] = defaultdict(int)
        self._literal_characters: dict[Like, set[str]] = defaultdict(set)
        self._token_masks: dict[str, int] = defaultdict(int)
        self._character_masks: dict[str, int] = {}  # the positions that consume each character
        self._start_mask = 0
        self._trailing_star_mask = 0  # the positions from which a glob matches any suffix
        self._word_pattern_mask = 0
        masks_by_distance: dict[int, int] = defaultdict(int)  # by the number of characters needed to match
        bit = 1
        for pattern in patterns:
            for glob in _expand_to_globs(pattern):
                tokens = ["*" if token[0] == "*" else token for token in _TOKEN.findall(glob)]
                self._start_mask |= bit
                for index, token in enumerate([*tokens, ""]):
                    self._token_masks[token] |= bit
                    self._pattern_masks[pattern] |= bit
                    masks_by_distance[sum(later != "*" for later in tokens[index:])] |= bit
                    bit <<= 1
                if tokens[-1:] == ["*"]:
                    self._trailing_star_mask |= bit >> 2
                literals = (token for token in tokens if len(token) == 1 and token not in "*?")
                self._literal_characters[pattern].update(literals)
            if isinstance(pattern, Words):
                self._word_pattern_mask |= self._pattern_masks[pattern]
        self._star_mask = self._token_masks.pop("*", 0)
        self._accept_mask = self._token_masks.pop("", 0)
        self._distance_masks = sorted(masks_by_distance.items())
        self._wildcard_characters = _select_wildcard_characters(self._token_masks)

    def find_text(self, required: Collection[Like], excluded: Collection[Like], max_steps: int) -> str | None:
        """Return a string that matches all `required` and no `excluded` patterns, or None if there is none.

        The search is best-first, and raises `SolverLimitError` after `max_steps`.
        """
        required_masks = [self._pattern_masks[pattern] for pattern in required]
        excluded_mask = sum(self._pattern_masks[pattern] for pattern in excluded)
        literals = sorted(set().union(*(self._literal_characters[pattern] for pattern in required)))
        wildcards = self._wildcard_characters
        alphabet = dict.fromkeys([*wildcards[:2], *literals, *wildcards, _WORD_BOUNDARY])
        start_state = self._compute_closure(self._start_mask & (sum(required_masks) | excluded_mask))
        counter, visited = count(1), {(start_state, False)}
        queue = [_SearchNode(0, 0, start_state, False, [])]
        for _ in range(max_steps):
            if not queue:
                return None
            node = heapq.heappop(queue)
            accepted = self._consume_symbol(node.state, node.in_word, _WORD_BOUNDARY) & self._accept_mask
            if not accepted & excluded_mask and all(accepted & mask for mask in required_masks):
                return _join_symbols(node.symbols)
            for symbol in alphabet:
                state = self._consume_symbol(node.state, node.in_word, symbol)
                always_matches_excluded = state & excluded_mask & self._trailing_star_mask
                if always_matches_excluded or not all(state & mask for mask in required_masks):
                    continue
                state = self._merge_matched_states(state, required_masks)
                in_word = symbol.isalpha()
                if (state, in_word) not in visited:
                    visited.add((state, in_word))
                    distance = sum(self._get_min_distance(state & mask) for mask in required_masks)
                    heapq.heappush(queue, _SearchNode(distance, next(counter), state, in_word, [*node.symbols, symbol]))
        raise SolverLimitError(f"the search for a string that matches the patterns exceeded {max_steps:,} steps")

    def _merge_matched_states(self, state: int, pattern_masks: Sequence[int]) -> int:
        """Use one canonical state for each pattern that already matches any suffix, to reduce the search space."""
        for mask in pattern_masks:
            trailing_stars = mask & self._trailing_star_mask
            if state & trailing_stars:
                lowest_bit = trailing_stars & -trailing_stars
                state = self._compute_closure(state & ~mask | lowest_bit)
        return state

    def _get_min_distance(self, state: int) -> int:
        return next(distance for distance, mask in self._distance_masks if state & mask)

    def _consume_symbol(self, state: int, in_word: bool, symbol: str) -> int:
        """Advance `state`. Globs read the raw text; word patterns read it with a space on each side of each word."""
        glob_state, word_state = state & ~self._word_pattern_mask, state & self._word_pattern_mask
        if symbol.isalpha() != in_word:
            word_state = self._consume_character(word_state, " ")
        if symbol.isalpha():
            word_state = self._consume_character(word_state, symbol)
        if symbol != _WORD_BOUNDARY:
            glob_state = self._consume_character(glob_state, symbol)
        return word_state | glob_state

    def _consume_character(self, state: int, character: str) -> int:
        if character not in self._character_masks:
            masks = (mask for token, mask in self._token_masks.items() if fnmatchcase(character, token))
            self._character_masks[character] = sum(masks)
        return self._compute_closure((state & self._character_masks[character]) << 1 | state & self._star_mask)

    def _compute_closure(self, state: int) -> int:
        """Return the epsilon closure of `state`: a star may match the empty string."""
        return state | (state & self._star_mask) << 1


def _join_symbols(symbols: Sequence[str]) -> str:
    characters = []
    for index, symbol in enumerate(symbols):
        starts_word = index > 0 and symbols[index - 1] == _WORD_BOUNDARY
        characters.append(symbol.upper() if starts_word else symbol)
    return "".join(characters)


def _expand_to_globs(pattern: Like) -> Iterator[str]:
    """Yield globs over the normalized text whose union is equivalent to `pattern`."""
    for source in pattern.value:
        if not isinstance(pattern, Words):
            yield source.casefold()
            continue
        alternatives = parse_word_pattern(source)
        if math.prod(map(len, alternatives)) > _MAX_GLOBS:
            raise SolverLimitError(f"the word pattern {source!r} expands to more than {_MAX_GLOBS:,} combinations")
        for words in product(*alternatives):
            yield "".join(word if word == ANY_WORDS else f" {word} " for word in words)


def _select_wildcard_characters(tokens: Collection[str]) -> list[str]:
    """Return one character per equivalence class, by membership in the character classes and by `str.isalpha`."""
    character_classes = [token for token in tokens if len(token) > 1]
    code_point_limit = 256
    if character_classes:
        max_code_point = max(ord(character) for token in tokens for character in token)
        code_point_limit = max(max_code_point + 2, code_point_limit)
    representatives: dict[tuple[bool, ...], str] = {}
    for character in map(chr, [*b"x_0", *range(ord("a"), ord("z") + 1), *range(ord(" "), code_point_limit)]):
        if character == character.casefold():
            signature = (character.isalpha(), *(fnmatchcase(character, token) for token in character_classes))
            if character in tokens and character != "?":
                signature = (*signature, True)
            representatives.setdefault(signature, character)
    characters = list(representatives.values())
    if character_classes:
        # Any literal character of a glob may be the only member of a class that leads to a match.
        characters += [token for token in tokens if len(token) == 1]
    return characters
