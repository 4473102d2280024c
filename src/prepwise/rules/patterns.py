"""Comparisons of text with patterns: globs over its characters, or patterns over its words."""

import fnmatch
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from prepwise.core.facts import Value
from prepwise.rules.conditions import Compare

ANY_WORDS = "*"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def split_words(text: str) -> list[str]:
    """Return the runs of letters in `text`, split at case changes: `customerID_2` has the words customer and id."""
    if text.isascii():
        return list(map(str.lower, _WORD.findall(text)))
    case_pattern = "".join(map(_classify_character, text))
    return [text[match.start() : match.end()].casefold() for match in _WORD.finditer(case_pattern)]


def _classify_character(character: str) -> str:
    """Map a Unicode `character` to an ASCII one of the same class: uppercase letter, other letter, or non-letter."""
    if character.isupper():
        return "A"
    return "a" if character.isalpha() else " "


@dataclass(frozen=True)
class Like(Compare):
    """The text is `in` the set that the globs in `value` describe, in any letter case."""

    @staticmethod
    def normalize_text(text: str) -> str:
        """Return the normal form of `text`. Texts with the same normal form match the same patterns."""
        return text.casefold()

    @cached_property
    def regex(self) -> re.Pattern[str]:
        """The regular expression that a normalized text must match in full."""
        return re.compile("|".join(map(self._translate_to_regex, self.value)) if self.value else "(?!)")

    def evaluate(self, fact_value: Value | None) -> bool:
        return fact_value is not None and bool(self.regex.fullmatch(self.normalize_text(str(fact_value))))

    def __str__(self) -> str:
        return f"{self.fact} is like {' or '.join(self.value)}"

    def _translate_to_regex(self, pattern: str) -> str:
        return fnmatch.translate(pattern.casefold())


@dataclass(frozen=True)
class Words(Like):
    """Each pattern lists words in order. `a|b` is either word, and `*` is any number of words."""

    @staticmethod
    @lru_cache(maxsize=1024)
    def normalize_text(text: str) -> str:
        return "".join(f" {word} " for word in split_words(text))

    def __str__(self) -> str:
        return f"{self.fact} has the words {' or '.join(map(repr, self.value))}"

    def _translate_to_regex(self, pattern: str) -> str:
        return "".join(
            ".*" if alternatives == [ANY_WORDS] else f" (?:{'|'.join(alternatives)}) "
            for alternatives in parse_word_pattern(pattern)
        )


def parse_word_pattern(pattern: str) -> list[list[str]]:
    """Return the alternative words for each position in `pattern`."""
    return [alternatives.split("|") for alternatives in re.sub(r"\s*\|\s*", "|", pattern.casefold()).split()]


PATTERNS = {"like": Like, "words": Words}
