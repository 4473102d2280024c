"""Atomic file writes."""

import os
import re
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_TERMINATION_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_DESCRIPTOR_DIRECTORY = re.compile(r"/dev/fd|/proc/.+/fd")
_MAX_SYMLINK_DEPTH = 40


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path whose content replaces that of `path`, or of its symlink target, if the block succeeds.

    The content is copied into a pipe, a device or a file with several hard links, since a rename would detach the name
    from it. SIGTERM and SIGHUP remove the temporary file before they terminate the process.
    """
    target = _resolve_symlinks(path)
    can_rename = _is_replaceable(target) and os.access(target.parent, os.W_OK)
    # The leading dot hides the directory from readers of a Parquet dataset.
    temporary_directory = TemporaryDirectory(prefix=".tmp", dir=target.parent if can_rename else None)

    is_copying_to_file = False
    pending_signals: list[int] = []

    def terminate_process(signal_number: int) -> None:
        if is_copying_to_file:  # deferred, because the file is incomplete until the copy ends
            pending_signals.append(signal_number)
            return
        temporary_directory.cleanup()
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)
        raise SystemExit(128 + signal_number)  # reached in a container, where process 1 has no default action

    with _handle_termination(terminate_process), temporary_directory as directory:
        temporary_path = Path(directory) / path.name
        yield temporary_path
        if can_rename:
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
        else:
            is_copying_to_file = path.is_file()
            with temporary_path.open("rb") as source, path.open("wb") as destination:
                shutil.copyfileobj(source, destination)
            is_copying_to_file = False
            if pending_signals:
                terminate_process(pending_signals[0])


def _resolve_symlinks(path: Path) -> Path:
    """Follow the symlinks of `path`, but not that of a file descriptor: /dev/stdout must stay the open file."""
    for _ in range(_MAX_SYMLINK_DEPTH):
        if not path.is_symlink() or _DESCRIPTOR_DIRECTORY.fullmatch(os.path.realpath(path.parent)):
            break
        path = Path(os.path.realpath(path.parent)) / path.readlink()
    return path


def _is_replaceable(path: Path) -> bool:
    """Return whether `path` does not exist, or is a regular file with a single hard link."""
    if not os.path.lexists(path):
        return True
    return path.is_file() and not path.is_symlink() and path.stat().st_nlink == 1


@contextmanager
def _handle_termination(handler: Callable[[int], None]) -> Iterator[None]:
    """Install `handler` for the termination signals that have their default action. Only the main thread can."""
    signal_numbers = []
    if threading.current_thread() is threading.main_thread():
        signal_numbers = [number for number in _TERMINATION_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in signal_numbers:
        signal.signal(number, lambda signal_number, _frame: handler(signal_number))
    try:
        yield
    finally:
        for number in signal_numbers:
            signal.signal(number, signal.SIG_DFL)
