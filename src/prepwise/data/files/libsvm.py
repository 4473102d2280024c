"""Recognize the LIBSVM text format, whose `index:value` pairs would be misread as space-aligned columns."""

import re
from collections.abc import Sequence

from prepwise.errors import DataError

_NUMBER = r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)"
_RECORD = re.compile(rf"(?:{_NUMBER}(?:[,:]{_NUMBER})*\s+)?(?:qid:\S+\s+)?(?:\d+:{_NUMBER}\s+)*+", re.IGNORECASE)
_PAIR = re.compile(r"(?<=\s)\d+:\S+")
_TIME_OR_DURATION = re.compile(r"\d\d?:[0-5]\d(\.\d+)?")


def check_not_libsvm(lines: Sequence[str]) -> None:
    """Raise `DataError` if the first `lines` of a file are LIBSVM records: a label, then `index:value` pairs."""
    records = [f"{record} " for line in lines if (record := line.partition("#")[0].strip())]
    if not all(map(_RECORD.fullmatch, records)):
        return
    if any(not _TIME_OR_DURATION.fullmatch(pair) for record in records for pair in _PAIR.findall(record)):
        raise DataError(
            "the file has the sparse LIBSVM (svmlight) format; load it with sklearn.datasets.load_svmlight_file, and "
            "pass the matrix and the labels as X and y"
        )
