"""Decision records: a JSON Lines log of advice, with every input needed to replay a decision, and no rows."""

import json
import os
import platform
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import IO

from prepwise.core.facts import Facts
from prepwise.core.plan import Plan
from prepwise.core.stored import Stored
from prepwise.core.trace import Trace
from prepwise.errors import FormatError, UsageError
from prepwise.rules.request import Request
from prepwise.rules.rulebase import RuleBase
from prepwise.version import __version__

_RECORD_PREFIX = b'{"format":,"time":'  # the start of every record, without the format version


class Record(Stored):
    """One logged decision. `facts` and `request` under the pack with `pack_hash` always give `plan` and `trace`."""

    time: datetime
    versions: dict[str, str]
    pack: str
    pack_hash: str
    facts: Facts
    request: Request
    plan: Plan
    trace: Trace


@cache
def _get_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "pandas", "scikit-learn")}
    return {"prepwise": __version__, "python": platform.python_version(), **libraries}


def append_record(
    path: str | os.PathLike[str], *, rules: RuleBase, facts: Facts, request: Request, plan: Plan, trace: Trace
) -> None:
    """Append one record to the log at `path`. `rules` is the pack without the request's rules. It is process-safe."""
    record = Record(
        time=datetime.now(UTC),
        versions=_get_versions(),
        pack=rules.name,
        pack_hash=rules.content_hash,
        facts=facts,
        request=request,
        plan=plan,
        trace=trace,
    )
    line = record.to_json(indent=None).encode() + b"\n"
    is_stream = os.path.exists(path) and not os.path.isfile(path)  # a pipe or a device cannot be read back
    try:
        with open(path, "ab" if is_stream else "a+b") as log:
            if not is_stream:
                _prepare_append(log, path)
            log.write(line)
    except OSError as error:
        raise UsageError(f"cannot write the log {os.fspath(path)!r}: {error.strerror}") from None


def read_records(path: str | os.PathLike[str]) -> Iterator[tuple[int, Record | None]]:
    """Yield the line number and the record for each line of the decision log at `path`. A truncated line gives None.

    A record has the `time`, the `versions`, the `pack` and its `pack_hash`, the input `facts` and `request`,
    and the resulting `plan` and `trace`.

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]}), [1.5, 2.5, 3.5, 5.5]
    >>> import pathlib, tempfile
    >>> from prepwise.records import read_records
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     advice = prepwise.advise(X, y, "tree", log=(log := pathlib.Path(directory, "decisions.jsonl")))
    ...     [(line, record.pack, record.plan == advice.plan) for line, record in read_records(log)]
    [(1, 'default', True)]
    """
    try:
        with open(path, "rb") as log:
            for line_number, line in enumerate(log, 1):
                try:
                    if line.strip():
                        yield line_number, Record.from_json(line)
                except FormatError as error:
                    if not _is_truncated(line):
                        raise FormatError(f"{os.fspath(path)}:{line_number}: {error}") from None
                    yield line_number, None
    except OSError as error:
        raise UsageError(f"cannot read the log {os.fspath(path)!r}: {error.strerror}") from None


def _prepare_append(log: IO[bytes], path: str | os.PathLike[str]) -> None:
    """Lock `log` until it is closed, check that it is a decision log, and terminate a truncated last line."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(log, fcntl.LOCK_EX)
    file_size = log.seek(0, os.SEEK_END)
    if not file_size:
        return
    log.seek(0)
    if not _is_decision_log(log):
        raise UsageError(f"{os.fspath(path)!r} is not a decision log, so nothing was appended to it")
    log.seek(-1, os.SEEK_END)
    if log.read(1) != b"\n":
        log.write(b"\n")  # a writer crashed mid-line, which must not corrupt the next record


def _is_decision_log(file: IO[bytes]) -> bool:
    """Return whether `file` starts with a record, skipping any that were truncated within the record prefix."""
    while line := file.readline(100):
        stripped_line = line.strip()
        prefix = stripped_line[:1] + stripped_line[1:].translate(None, b" 0123456789")
        if prefix.startswith(_RECORD_PREFIX):
            return True
        if not _RECORD_PREFIX.startswith(prefix):
            return False
    return True


def _is_truncated(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return line.startswith(b"{")
    return False
