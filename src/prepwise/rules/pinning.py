"""Pinning: copying a pack and its ancestors into a directory, so that an upgrade cannot change them."""

from pathlib import Path
from typing import Any

import yaml

from prepwise.core.atomic_write import write_atomically
from prepwise.errors import UsageError, format_unknown_name
from prepwise.extend import PACKS
from prepwise.rules.evidence import get_evidence_path
from prepwise.rules.loader import load_rules
from prepwise.rules.rulebase import Pack


def pin_pack(name: str, output_directory: Path) -> list[Path]:
    """Write one file for the installed pack `name` and one per ancestor. The first path is the one to extend."""
    lineage = load_rules(name, packs=dict(PACKS)).pack.lineage
    if name not in PACKS:
        raise UsageError(format_unknown_name("installed pack", name, PACKS))
    paths = [output_directory / f"{Path(pack.name).stem}.yaml" for pack in lineage]
    for index, path in enumerate(paths):
        if path.exists() or path in paths[:index]:
            raise UsageError(f"{str(path)!r} would be overwritten; pin into a new directory")
    output_directory.mkdir(parents=True, exist_ok=True)
    parent_filenames = [*(path.name for path in paths[1:]), None]
    for pack, path, parent_filename in zip(lineage, paths, parent_filenames, strict=True):
        _write_pack(pack, path, parent_filename)
    return paths


def _write_pack(pack: Pack, path: Path, parent_filename: str | None) -> None:
    """Write `pack` to the single file `path`, and copy its ablation results."""
    is_installed = pack.name in PACKS
    document = {"extends": parent_filename}
    if is_installed:
        document["copy_of"] = pack.name
    document |= _dump_pack_files(pack)
    text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
    if is_installed:
        evidence_path = get_evidence_path(PACKS[pack.name])
        if evidence_path.exists():
            with write_atomically(get_evidence_path(path)) as temporary_path:
                temporary_path.write_bytes(evidence_path.read_bytes())


def _dump_pack_files(pack: Pack) -> dict[str, Any]:
    """Merge the files of `pack` into one document. Examples are omitted: they only test a rule while it is edited."""
    document: dict[str, Any] = {}
    excluded_keys: Any = {"extends": True, "copy_of": True, "description": True, "rules": {"__all__": {"examples"}}}
    for file in pack.files:
        document = _merge_recursively(document, file.model_dump(mode="json", exclude_unset=True, exclude=excluded_keys))
    return document


def _merge_recursively(first: Any, second: Any) -> Any:
    """Merge dicts by key and concatenate lists. For any other type, `second` takes precedence."""
    if isinstance(first, dict):
        return first | {key: _merge_recursively(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list):
        return first + second
    return second
