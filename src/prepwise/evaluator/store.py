"""A disk cache of trial results, keyed by a fingerprint of all inputs."""

import io
import json
import os
import pickle
import sys
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
import scipy
import sklearn

from prepwise.adapters.script.source import get_referenced_names
from prepwise.core.atomic_write import write_atomically
from prepwise.errors import UsageError
from prepwise.extend import load_extensions
from prepwise.rules.rulebase import RuleBase
from prepwise.steps.catalogue import REGISTERED_FUNCTIONS, resolve_factory

FORMAT_VERSION = 1


class Store:
    """A directory with one small JSON file per result. It holds scores, never rows.

    `joblib.Memory` is not used because it stores pickles, which can run code when they are loaded.
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory)
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot create the resume directory {str(directory)!r}: {error.strerror}") from error

    def load(self, key: str) -> Any:
        """Return the stored result, or None if it is absent, corrupt or in another format."""
        try:
            document = json.loads((self.directory / f"{key}.json").read_bytes())
            return document["result"] if document["format"] == FORMAT_VERSION else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self, key: str, result: Any) -> None:
        """Write `result` atomically."""
        with write_atomically(self.directory / f"{key}.json") as temporary_path:
            temporary_path.write_text(json.dumps({"format": FORMAT_VERSION, "result": result}))


def compute_code_fingerprint() -> str:
    """Return a digest of prepwise's source, the numerical libraries' versions, and the registered extensions."""
    extension_code = [
        (
            extension,
            [resolve_factory(step.factory) for step in extension.steps],
            [resolve_factory(fact.function) for fact in extension.facts],
        )
        for extension in load_extensions()
    ]
    library_versions = [library.__version__ for library in (np, pd, scipy, sklearn)]
    return compute_fingerprint(_hash_package_source(), library_versions, extension_code, REGISTERED_FUNCTIONS)


@lru_cache
def _hash_package_source() -> str:
    # The source of an editable install can change while its version does not.
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return str(joblib.hash([path.read_bytes() for path in paths]))


def compute_fingerprint(*values: Any) -> str:
    """Return a digest of the contents of `values`, including the code of the classes and functions that they hold."""
    buffer = io.BytesIO()
    try:
        _ContentPickler(buffer).dump(values)
    except (pickle.PicklingError, TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"cannot resume, since an input cannot be hashed to detect changes: {error}") from error
    return str(joblib.hash(buffer.getvalue()))


class _ContentPickler(pickle.Pickler):
    """Serializes values by content, for hashing.

    `joblib.hash` alone is not sufficient. It identifies a class or function by name, so it would miss an edit to the
    code, and its result for a DataFrame depends on the memory layout.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # disables the memo, whose entries depend on object identity
        self._visited: set[Any] = set()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            return [value.__qualname__, self._describe_code(value)]
        if isinstance(value, RuleBase):
            return value.content_hash
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, ModuleType):
            return [value.__name__, _get_installed_version(value.__name__)]
        if isinstance(value, set | frozenset):
            return sorted(compute_fingerprint(element) for element in value)
        if isinstance(value, MappingProxyType | pd.DataFrame):
            return list(value.items())
        if isinstance(value, pd.Series):
            categories = getattr(value.dtype, "categories", pd.Index([])).tolist()
            return [str(value.dtype), getattr(value.dtype, "ordered", None), categories, value.to_numpy()]
        if isinstance(value, np.ndarray):
            contents = repr(value.tolist()) if value.dtype.hasobject else value.tobytes()
            return [value.dtype.str, value.shape, contents]
        return None

    def _describe_code(self, definition: type | FunctionType) -> Any:
        """Return the version of installed code, or the contents of user code on its first occurrence."""
        if version := _get_installed_version(definition.__module__):
            return version
        if definition in self._visited:
            return None
        self._visited.add(definition)
        return _describe_class(definition) if isinstance(definition, type) else _describe_function(definition)


def _describe_class(cls: type) -> list[Any]:
    members = {}
    for name, member in vars(cls).items():
        # Unwrap a property, classmethod or staticmethod to its function.
        unwrapped = getattr(member, "fget", getattr(member, "__func__", member))
        is_internal = name.startswith(("__", "_abc")) or hasattr(unwrapped, "__get__")
        if isinstance(unwrapped, FunctionType) or not is_internal:
            members[name] = unwrapped
    return [cls.__bases__, members]


def _describe_function(function: FunctionType) -> list[Any]:
    namespace = function.__globals__
    global_values = {name: namespace[name] for name in get_referenced_names(function.__code__) if name in namespace}
    closure_values = [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, closure_values, global_values]


def _get_installed_version(module_name: str | None) -> str | None:
    """Return the module's name and its package's version, or None for user code that is not installed."""
    package = (module_name or "").partition(".")[0]
    if package in sys.stdlib_module_names:
        return f"{module_name} {sys.version}"
    path_parts = Path(getattr(sys.modules.get(module_name or ""), "__file__", None) or "").parts
    is_installed = package == "prepwise" or "site-packages" in path_parts or "dist-packages" in path_parts
    if not is_installed or package == "__main__":
        return None
    return f"{module_name} {getattr(sys.modules.get(package), '__version__', '')}"
