"""Validates output paths and writes output files."""

import os
from collections.abc import Iterable
from itertools import combinations, product
from pathlib import Path
from typing import TYPE_CHECKING

from prepwise.core.atomic_write import write_atomically
from prepwise.core.text import escape_spreadsheet_formula
from prepwise.errors import UsageError, import_extra

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_CHART_SUFFIXES = (".png", ".svg", ".pdf")


def check_outputs(
    inputs: Iterable[str | Path],
    *outputs: Path | None,
    chart: Path | None = None,
    rules: Iterable[str] = (),
    log: str | None = None,
    resume: Path | None = None,
) -> None:
    """Raise `UsageError`, before any work is done, if an output is not writable, or is an input or another output.

    An output must not be inside an input directory either, where the next run would read it. The files of the packs
    `rules`, and of those that they extend, are inputs. `log` and the directory `resume` are outputs.
    """
    output_files = [path for path in (*outputs, chart) if path]
    for path in output_files:
        if not _is_writable_file(path):
            raise UsageError(f"cannot write a file at {str(path)!r}")
    output_paths = [Path(path) for path in (*output_files, log, resume) if path]
    input_paths = [Path("/dev/stdin" if path == "-" else path).expanduser() for path in inputs]
    if output_paths:
        input_paths += [path for name in rules for path in _list_pack_paths(name)]
    for output_path, input_path in product(output_paths, input_paths):
        _check_not_input(output_path, input_path)
    for first, second in combinations(output_paths, 2):
        if _is_same_file(first, second) or (second == resume and _is_inside(second, first)):
            raise UsageError(f"two outputs have the same path: {str(first)!r} and {str(second)!r}")
    if chart:
        import_extra("matplotlib", "plot")
        if chart.suffix.lower() not in _CHART_SUFFIXES:
            raise UsageError(f"a chart's name must end in {', '.join(_CHART_SUFFIXES)}, got {str(chart)!r}")


def _list_pack_paths(name: str) -> list[Path]:
    """Return the paths of the pack `name`, of its ancestors, and of their evidence files."""
    from prepwise.rules.evidence import get_evidence_path
    from prepwise.rules.loader import load_rules, resolve_pack_path

    paths, directory = [], Path()
    for pack in load_rules(name).pack.lineage:
        path = resolve_pack_path(pack.name, directory)
        paths += [path, get_evidence_path(path)]
        directory = path if path.is_dir() else path.parent
    return paths


def _check_not_input(output_path: Path, input_path: Path) -> None:
    # A file in an input directory may be a link to a path outside it.
    files = input_path.rglob("*") if input_path.is_dir() and output_path.is_file() else ()
    if any(_is_same_file(output_path, path) for path in (input_path, *files)):
        raise UsageError(f"{str(output_path)!r} is an input, and would be overwritten")
    if input_path.is_dir() and _is_inside(output_path, input_path):
        raise UsageError(
            f"{str(output_path)!r} is inside the input directory {str(input_path)!r}, where a later run would read "
            "it; choose a path outside it"
        )


def _is_same_file(first: Path, second: Path) -> bool:
    """Return whether the paths name one file or directory, which need not exist. A device or a pipe may be shared."""
    if first.exists() and second.exists():
        return first.samefile(second) and (first.is_file() or first.is_dir())
    return os.path.realpath(first) == os.path.realpath(second)


def _is_inside(path: Path, directory: Path) -> bool:
    """Return whether `path`, or the target of its symlink, is in `directory` or below it."""
    children = Path(os.path.realpath(path.parent)) / path.name, Path(os.path.realpath(path))
    return any(_is_same_file(parent, directory) for child in children for parent in child.parents)


def _is_writable_file(path: Path) -> bool:
    if path.exists():
        return not path.is_dir() and os.access(path, os.W_OK)
    directory = Path(os.path.realpath(path)).parent
    return directory.is_dir() and os.access(directory, os.W_OK)


def format_csv(frame: "pd.DataFrame") -> str:
    """Return `frame` as CSV, with spreadsheet formulas escaped."""
    escaped = frame.map(escape_spreadsheet_formula).rename(columns=escape_spreadsheet_formula)
    return str(escaped.to_csv(index=False, lineterminator="\n"))


def write_output(path: Path, content: "str | Figure") -> None:
    """Write text or a figure to `path` atomically."""
    with write_atomically(path) as temporary_path:
        if isinstance(content, str):
            temporary_path.write_text(content, encoding="utf-8")
        else:
            content.savefig(temporary_path, dpi=110)
