"""Prints the library's log of stages once a command has run for a while."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def print_stages(delay_seconds: float = 10) -> Iterator[None]:
    """Print each stage that starts after `delay_seconds` to standard error, with the elapsed time."""
    start_time = time.monotonic()

    def add_elapsed_time(record: logging.LogRecord) -> bool:
        elapsed_seconds = time.monotonic() - start_time
        record.__dict__["elapsed_seconds"] = elapsed_seconds
        return elapsed_seconds >= delay_seconds

    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(add_elapsed_time)
    handler.setFormatter(logging.Formatter("[%(elapsed_seconds).0f s] %(message)s"))
    logger = logging.getLogger("prepwise")
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
