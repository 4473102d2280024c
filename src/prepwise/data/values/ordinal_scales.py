"""Recognize categories with a natural order: words of a known scale, number words and numeric ranges."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from prepwise.data.values.column import to_category_keys, to_distinct_keys, to_string_array

MAX_ORDINAL_CATEGORIES = 40

# Each scale lists its words in ascending order. Words joined by `|` have the same rank.
_SCALES = (
    "none|no, very low|vlow|lowest, low|lo, below average, medium|med|mid|moderate|average|normal|middle, "
    "above average, high|hi, very high|vhigh|highest, critical|extreme|urgent",
    "tiny|very small|extra small, small|little, medium|med|mid|midsize, large|big, very large|extra large, huge",
    "xxs, xs, s, m, l, xl, xxl|2xl, xxxl|3xl",
    "terrible|very bad|very poor|awful, bad|poor|po, below average, fair|fa, average|ok|okay|ta|neutral, "
    "above average, good|gd, very good|vgood, great, excellent|ex, outstanding",
    "strongly disagree, disagree, somewhat disagree, neutral|neither agree nor disagree|undecided, somewhat agree, "
    "agree, strongly agree",
    "very dissatisfied|very unsatisfied, dissatisfied|unsatisfied, neutral, satisfied, very satisfied",
    "very unlikely, unlikely, neutral, likely, very likely",
    "very negative, negative, neutral, positive, very positive",
    "never, rarely|seldom, occasionally, sometimes, often|frequently, usually|very often, always",
    "never, yearly|annually, quarterly, monthly, weekly, daily, hourly",
    "none|absent|no, minimal|slight, mild|minor|light, moderate|medium, severe|major|heavy, very severe|critical",
    "freezing, cold, cool, mild, warm, hot",
    "very short, short, medium|average, long|tall, very long",
    "very slow, slow, medium|moderate|normal, fast, very fast",
    "very weak, weak, medium|moderate, strong, very strong",
    "very easy, easy, medium|moderate|normal, hard|difficult, very hard",
    "beginner|novice, intermediate, advanced, expert",
    "intern|entry, junior, mid|middle, senior, lead, principal",
    "bronze, silver, gold, platinum, diamond",
    "zero, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve",
    "first|1st, second|2nd, third|3rd, fourth|4th, fifth|5th, sixth|6th, seventh|7th, "
    "eighth|8th, ninth|9th, tenth|10th",
    "i, ii, iii, iv, v, vi, vii, viii",
)
_SCALE_RANKS = [
    {word: rank for rank, words in enumerate(scale.split(", "), 1) for word in words.split("|")} for scale in _SCALES
]
_AMOUNT = r"[$€£]?(\d[\d,]*\.?\d*)(k?) ?[a-z%]*"
_RANGE = re.compile(rf"[(\[]?{_AMOUNT} ?(?:-|–|to|, ) ?{_AMOUNT}[)\]]?")
_UPPER_BOUND = re.compile(rf"(?:<=?|≤|under|below|less than|up to) ?{_AMOUNT}")
_LOWER_BOUND = re.compile(rf"(?:>=?|≥|over|above|more than) ?{_AMOUNT}|{_AMOUNT}(?:\+|or more|and over) ?[a-z]*")
_SINGLE_AMOUNT = re.compile(_AMOUNT)


class _Interval(NamedTuple):
    lower: float
    upper: float


def infer_category_ranks(keys: Sequence[str], declared: Sequence[str] = ()) -> dict[str, float] | None:
    """Return ranks by category key, or None if the order is unknown.

    The result covers the `declared` categories if there are any, and otherwise the entire scale that `keys` belong to.
    """
    lowercase_keys = {key: _to_lowercase_key(key) for key in keys}
    if declared:
        declared_keys = to_distinct_keys(to_string_array(declared)).to_pylist()
        ranks = {key: float(rank) for rank, key in enumerate(declared_keys, 1)}
    else:
        ranks = _infer_ranks(list(dict.fromkeys(lowercase_keys.values())))
        if not ranks:
            return None
    return {key: ranks[lowercase] for key, lowercase in lowercase_keys.items() if lowercase in ranks} | ranks


def _to_lowercase_key(key: str) -> str:
    if key == key.lower():
        return key
    return str(to_category_keys(to_string_array([key]))[0].as_py())


def _normalize_word_separators(key: str) -> str:
    return re.sub(r"[-_ ]+", " ", key)


def _infer_ranks(keys: Sequence[str]) -> dict[str, float]:
    """Rank `keys` by a known scale or as numeric ranges. The result is empty if neither applies."""
    if not 3 <= len(keys) <= MAX_ORDINAL_CATEGORIES:
        return {}
    return _rank_scale_words(keys) or _rank_intervals(keys)


def _rank_scale_words(keys: Sequence[str]) -> dict[str, float]:
    first_word = _normalize_word_separators(keys[0])
    for scale in _SCALE_RANKS:
        if first_word not in scale:
            continue
        words = {key: _normalize_word_separators(key) for key in keys}
        if not all(word in scale for word in words.values()):
            continue
        observed_ranks = {scale[word] for word in words.values()}
        if len(observed_ranks) < len(keys):
            continue
        # The observed categories get the ranks 1, 2, ..., and the scale's other words fall halfway between them.
        ranks: dict[str, float] = {}
        for word, rank in scale.items():
            lower_count = sum(observed_rank < rank for observed_rank in observed_ranks)
            ranks[word] = lower_count + (1 if rank in observed_ranks else 0.5)
        return ranks | {key: ranks[word] for key, word in words.items()}
    return {}


def _rank_intervals(keys: Sequence[str]) -> dict[str, float]:
    intervals = {}
    for key in keys:
        interval = _parse_interval(key)
        if interval is None:
            return {}
        intervals[key] = interval
    if all(interval.lower == interval.upper for interval in intervals.values()):
        return {}
    sorted_keys = sorted(intervals, key=intervals.__getitem__)
    # Scores such as 2-1, and codes such as 10-4 and 10-5, would be reversed or overlapping intervals.
    endpoints = [endpoint for key in sorted_keys for endpoint in intervals[key]]
    if endpoints != sorted(endpoints):
        return {}
    return {key: rank for rank, key in enumerate(sorted_keys, 1)}


def _parse_interval(key: str) -> _Interval | None:
    """Parse a range (18-34), a bound (<18, 65+) or a single amount."""
    for pattern in (_RANGE, _UPPER_BOUND, _LOWER_BOUND, _SINGLE_AMOUNT):
        if match := pattern.fullmatch(key):
            groups = match.groups()
            amounts = [
                float(digits.replace(",", "")) * (1000 if thousands_suffix else 1)
                for digits, thousands_suffix in zip(groups[::2], groups[1::2], strict=True)
                if digits
            ]
            lower = float("-inf") if pattern is _UPPER_BOUND else amounts[0]
            upper = float("inf") if pattern is _LOWER_BOUND else amounts[-1]
            return _Interval(lower, upper)
    return None
