"""Loading of a pack by name or path, with the packs that it extends. No code in a pack is ever executed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from prepwise.core import limits
from prepwise.errors import LimitError, RuleError, UsageError, format_unknown_name
from prepwise.extend import PACKS, load_extensions
from prepwise.rules.evidence import Evidence, get_evidence_path
from prepwise.rules.merging import get_pack_setting, merge_pack
from prepwise.rules.rulebase import Pack, RuleBase
from prepwise.rules.source import PackError, ParsedFile, collect_errors, parse_file

__all__ = ["PACKS", "RulesLike", "load_rules", "load_rules_from_text", "resolve_pack_path"]

RulesLike = str | os.PathLike[str] | RuleBase
PackPaths = Mapping[str, Path]

_BUILTIN_DIRECTORY = Path(__file__).parent / "packs"
# The built-in packs of each release, under names such as default@0.1.0.
RELEASED_PACKS = {f"{file.stem}@{file.parent.name}": file for file in _BUILTIN_DIRECTORY.glob("released/*/*.yaml")}
_IGNORED_FILE_PREFIXES = ("._", ".#")  # macOS metadata files and Emacs lock files


def load_rules(
    name_or_path: RulesLike = "default",
    *,
    packs: PackPaths = PACKS,
    unpinned: bool = False,
    shown_as: Mapping[Path, str] | None = None,
) -> RuleBase:
    """Load and compile a rule pack. It never executes code, and one exception lists every error in the pack.

    Parameters
    ----------
    name_or_path : a pack's name, such as "default" or "default@0.1.0", a YAML file, or a directory of them.
    packs : the path of each named pack; by default, the installed packs.
    unpinned : whether to replace each pinned pack that it extends with the installed version.
    shown_as : by directory, the prefix that replaces it in messages.

    >>> import prepwise
    >>> prepwise.load_rules("default@0.1.0")["text-wording"].priority
    50
    """
    if isinstance(name_or_path, RuleBase):
        return name_or_path
    if not isinstance(name_or_path, str | os.PathLike):
        raise UsageError(f"rules must be a pack's name, a path or a RuleBase, not {type(name_or_path).__name__}")
    extension_count = len(load_extensions())
    if packs is PACKS and not unpinned and (name_or_path in PACKS or name_or_path in RELEASED_PACKS):
        return _load_named_rules(name_or_path, extension_count)
    loader = _PackLoader(packs, unpinned, shown_as or {})
    return RuleBase(loader.load_pack(os.fspath(name_or_path), Path()))


@cache
def _load_named_rules(name: str, extension_count: int) -> RuleBase:
    """Load an installed pack. `extension_count` invalidates the cache, since a new extension's steps need guards."""
    return RuleBase(_PackLoader(PACKS).load_pack(name, Path()))


def load_rules_from_text(text: str, name: str = "<text>") -> RuleBase:
    """Load and compile a pack from the YAML document `text`."""
    load_extensions()
    files = [parse_file(text, name)]
    parent = _PackLoader(PACKS).load_parent(files, Path())
    return RuleBase(merge_pack(name, files, parent, is_builtin=False))


def resolve_pack_path(name_or_path: str, directory: Path = Path(), packs: PackPaths = PACKS) -> Path:
    """Return the path of a named pack, or else `name_or_path` relative to `directory`."""
    load_extensions()
    path = packs.get(name_or_path) or RELEASED_PACKS.get(name_or_path) or directory / name_or_path
    if name_or_path and path.exists():
        return path
    looks_like_path = (path.suffix and "@" not in name_or_path) or os.sep in name_or_path
    if looks_like_path:
        raise UsageError(f"there is no rule pack at {str(path)!r}")
    raise UsageError(format_unknown_name("rule pack", name_or_path, [*packs, *RELEASED_PACKS]))


@dataclass(frozen=True)
class _PackLoader:
    packs: PackPaths
    unpinned: bool = False
    display_prefixes: Mapping[Path, str] = field(default_factory=dict)
    descendants: tuple[Path, ...] = ()  # the packs being loaded that extend the current one

    def load_pack(self, name: str, directory: Path) -> Pack:
        path = resolve_pack_path(name, directory, self.packs)
        if path.resolve() in self.descendants:
            raise RuleError(f"{path}: the pack extends itself")
        if len(self.descendants) > limits.MAX_EXTENDS:
            raise LimitError(f"{path}: the chain of `extends` exceeds the limit of {limits.MAX_EXTENDS} packs")
        files = self._read_files(name, path)
        parent_loader = replace(self, descendants=(*self.descendants, path.resolve()))
        original_name = get_pack_setting(files, "copy_of").value
        if original_name and self.unpinned:
            return parent_loader.load_pack(original_name, directory)
        is_builtin = PACKS.get(original_name or name, path).parent == _BUILTIN_DIRECTORY
        parent = parent_loader.load_parent(files, path if path.is_dir() else path.parent)
        pack = merge_pack(name, files, parent, is_builtin=is_builtin)
        evidence_path = get_evidence_path(path)
        evidence = Evidence.from_json(evidence_path.read_bytes()).rules if evidence_path.exists() else {}
        return replace(pack, evidence={**pack.evidence, **evidence}, installed=PACKS.get(name) == path)

    def load_parent(self, files: list[ParsedFile], directory: Path) -> Pack | None:
        errors = [error for file in files for error in file.errors]
        extends = get_pack_setting(files, "extends")
        with collect_errors(errors, extends.location):
            return None if extends.value is None else self.load_pack(extends.value, directory)
        # Stop here: without the parent, every name that it defines would be reported as another error.
        raise PackError(errors)

    def _read_files(self, name: str, path: Path) -> list[ParsedFile]:
        # Messages show a named pack's files without the directory that it is installed in.
        display_path = Path(name) if name in self.packs or name in RELEASED_PACKS else path
        for root, prefix in self.display_prefixes.items():
            if display_path.is_relative_to(root):
                display_path = Path(f"{prefix}{display_path.relative_to(root)}")
        if not path.is_dir():
            return [_read_file(path, str(display_path))]
        file_paths = sorted(filter(_is_rule_file, path.iterdir()))
        if not file_paths:
            raise RuleError(f"{path}: the directory contains no .yaml file")
        return [_read_file(file_path, str(display_path / file_path.name)) for file_path in file_paths]


def _is_rule_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(_IGNORED_FILE_PREFIXES)


def _read_file(path: Path, display_name: str) -> ParsedFile:
    try:
        if path.stat().st_size > limits.MAX_RULE_FILE_BYTES:
            raise LimitError(f"{display_name}: larger than the limit of {limits.MAX_RULE_FILE_BYTES:,} bytes")
        return parse_file(path.read_text(encoding="utf-8-sig"), display_name)
    except UnicodeDecodeError:
        raise RuleError(f"{display_name}: a rule file must be encoded as UTF-8") from None
    except OSError as error:
        raise RuleError(f"{display_name}: {error.strerror}") from None
