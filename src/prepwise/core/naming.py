"""Generation of unique names."""

from collections.abc import Iterable


def allocate_unique_name(name: str, used_names: set[str]) -> str:
    """Return the first of `name`, `name_2`, `name_3`, ... that is not in `used_names`, and add it to that set."""
    candidate, suffix = name, 1
    while candidate in used_names:
        suffix += 1
        candidate = f"{name}_{suffix}"
    used_names.add(candidate)
    return candidate


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return `names` with a numeric suffix on each repeated name."""
    used_names: set[str] = set()
    return [allocate_unique_name(name, used_names) for name in names]
