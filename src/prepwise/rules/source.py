"""Parsing of one rule file as plain data, with size limits and the line number of every key."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, get_args

import yaml
from pydantic import BaseModel, ValidationError

from prepwise.core import limits
from prepwise.core.facts import FACTS
from prepwise.core.plan import NONE
from prepwise.core.stored import check_format_version
from prepwise.errors import FormatError, LimitError, RuleError, UsageError, format_unknown_name
from prepwise.rules.schema import PACK_FORMAT, PackFile

KeyPath = tuple[str | int, ...]
_TAG_PREFIX = "tag:yaml.org,2002:"
_BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SCALAR_PATTERNS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|false",
    "int": r"[-+]?(\d[\d_]*|0x[\da-fA-F]+)",
    "float": r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}
# By section: defaults that make an invalid item valid, so that the rest of the file can still be checked.
_PLACEHOLDER_ITEMS: dict[str, Any] = {"rules": {"then": {"finding": "_"}}, "invariants": {"never": {"parse": NONE}}}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Safe loader with YAML 1.2 scalars: 050 is fifty, -.5 is a number, and NO, 1:30 and dates are strings."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}


def _construct_int(loader: Any, node: yaml.ScalarNode) -> int:
    base = 16 if "x" in node.value else 10
    return int(node.value.replace("_", ""), base)


for _type_name, _pattern in _SCALAR_PATTERNS.items():
    _Loader.add_implicit_resolver(_TAG_PREFIX + _type_name, re.compile(rf"(?:{_pattern})\Z", re.ASCII), None)
_Loader.add_constructor(_TAG_PREFIX + "int", _construct_int)


def parse_boolean(value: Any) -> Any:
    """Convert the strings true, false, yes, no, on and off to a bool. Return any other `value` unchanged."""
    return _BOOLEAN_WORDS.get(value.lower(), value) if isinstance(value, str) else value


class PackError(RuleError):
    """All the errors that were found in a pack."""

    def __init__(self, errors: Sequence[RuleError]) -> None:
        super().__init__(errors)
        self.errors = errors

    def __str__(self) -> str:
        prefix = f"{len(self.errors)} errors: " if len(self.errors) > 1 else ""
        return prefix + " | ".join(map(str, self.errors))


@dataclass(frozen=True)
class SourceLocation:
    """The location of a node in a rule file. `location / key` is that of a child node."""

    file: str
    line_numbers: dict[KeyPath, int] = field(default_factory=dict, repr=False, compare=False)
    path: KeyPath = ()

    def __truediv__(self, key: str | int) -> "SourceLocation":
        return SourceLocation(self.file, self.line_numbers, (*self.path, key))

    @property
    def line(self) -> int:
        """The line number of the node, or else of its nearest ancestor in the file."""
        for length in range(len(self.path), -1, -1):
            if self.path[:length] in self.line_numbers:
                return self.line_numbers[self.path[:length]]
        return 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line_numbers else self.file

    def make_error(self, message: object) -> RuleError:
        """Return a `RuleError` that prefixes `message` with this location."""
        return RuleError(f"{self}: {message}")


@contextmanager
def collect_errors(errors: list[RuleError], location: SourceLocation) -> Iterator[None]:
    """Append a `RuleError` or `UsageError` raised in the block to `errors`, and continue after the block."""
    try:
        yield
    except UsageError as error:
        errors.append(location.make_error(error))
    except RuleError as error:
        errors.append(error)


class ParsedFile(NamedTuple):
    content: PackFile  # without the invalid items
    location: SourceLocation  # of the root node
    errors: tuple[RuleError, ...]


@lru_cache(maxsize=64)
def parse_file(text: str, filename: str) -> ParsedFile:
    """Parse and validate the YAML `text`. Errors are returned, but an exceeded limit or a newer format raises."""
    root = SourceLocation(filename)
    errors: list[RuleError] = []
    try:
        _check_size(text, filename)
        loader = _Loader(text)
        node = loader.get_single_node()
        if node is None:
            return ParsedFile(PackFile(), root, (root.make_error("the file is empty"),))
        _visit_node(node, root, errors)
        data = loader.construct_document(node)
    except LimitError:
        raise
    except (yaml.YAMLError, ValueError) as error:  # ValueError: a scalar does not match its explicit tag
        return ParsedFile(PackFile(), root, (_make_syntax_error(error, text, filename),))
    if not isinstance(data, dict):
        message = f"a rule file must be a mapping with a `rules` key, got {type(data).__name__}"
        return ParsedFile(PackFile(), root, (root.make_error(message),))
    try:
        check_format_version("rule pack", data.get("format"), PACK_FORMAT)
    except FormatError as error:
        raise FormatError(f"{filename}: {error}") from None
    # A null value is equivalent to an absent key, except that a null `extends` means no parent.
    data = {key: value for key, value in data.items() if value is not None or key == "extends"}
    content = _validate_document(data, root, errors)
    return ParsedFile(content, root, tuple(errors))


def _make_syntax_error(error: Exception, text: str, filename: str) -> RuleError:
    mark = getattr(error, "problem_mark", None)
    problem = getattr(error, "problem", None) or " ".join(str(error).split())
    error_line_number = mark.line + 1 if mark else 1
    lines = text.split("\n")
    # Tabs and no-break spaces are invisible, and the parser reports the token after them.
    for line_number, line in enumerate(lines[:error_line_number], 1):
        if re.match(r" *[\t\xa0]+[^\s#]|[\w .-]*:\xa0", line):
            error_line_number, problem = line_number, "expected a space, not a tab or a no-break space"
    excerpt = "".join(lines[error_line_number - 1 : error_line_number])[:60]
    return RuleError(f"{filename}:{error_line_number}: this is not valid YAML: {problem}, in {excerpt!r}")


@dataclass
class _OpenCollection:
    """A YAML sequence or mapping whose end event has not been read yet."""

    anchor: str | None
    preceding_node_count: int
    max_depth: int


def _check_size(text: str, filename: str) -> None:
    """Check the nesting depth and the node count, with aliases expanded.

    This reads the parser's event stream, since building the tree of a malicious file could exhaust memory.
    """
    stack: list[_OpenCollection] = []
    anchor_sizes: dict[str | None, tuple[int, int]] = {}  # node count and height of each anchored collection
    node_count = 0
    for event in yaml.parse(text, _Loader):
        depth = len(stack)
        if isinstance(event, yaml.AliasEvent):
            if any(collection.anchor == event.anchor for collection in stack):
                raise LimitError(f"{filename}: the alias *{event.anchor} contains itself")
            alias_node_count, alias_height = anchor_sizes.get(event.anchor, (1, 0))
            node_count += alias_node_count
            depth += alias_height
        elif isinstance(event, yaml.CollectionStartEvent):
            depth += 1
            stack.append(_OpenCollection(event.anchor, node_count, depth))
            node_count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            depth = closed.max_depth
            anchor_sizes[closed.anchor] = (node_count - closed.preceding_node_count, depth - len(stack))
        else:
            node_count += 1
        if stack:
            stack[-1].max_depth = max(stack[-1].max_depth, depth)
        if depth > limits.MAX_RULE_NESTING:
            raise LimitError(f"{filename}: nested deeper than the limit of {limits.MAX_RULE_NESTING} levels")
        if node_count > limits.MAX_RULE_NODES:
            raise LimitError(f"{filename}: exceeds the limit of {limits.MAX_RULE_NODES:,} nodes, with aliases expanded")


def _visit_node(node: yaml.Node, location: SourceLocation, errors: list[RuleError], *, is_text: bool = False) -> None:
    """Record line numbers and report duplicate keys, recursively.

    Scalars under a text fact are tagged as strings, so that a column can be named 050.
    """
    location.line_numbers.setdefault(location.path, node.start_mark.line + 1)
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            _visit_node(item, location / index, errors, is_text=is_text)
    elif isinstance(node, yaml.MappingNode):
        seen_keys = set()
        for key_node, value_node in node.value:
            key = str(key_node.value)
            child = location / key
            location.line_numbers[child.path] = key_node.start_mark.line + 1
            if key in seen_keys:
                errors.append(child.make_error(f"the key {key!r} appears twice, and YAML would keep only the last"))
            seen_keys.add(key)
            is_child_text = FACTS[key].type == "text" if key in FACTS else is_text
            _visit_node(value_node, child, errors, is_text=is_child_text)
    elif is_text and node.value not in ("", "~", "null"):
        node.tag = _TAG_PREFIX + "str"


def _validate_document(data: dict[Any, Any], root: SourceLocation, errors: list[RuleError]) -> PackFile:
    """Return the valid part of `data`, and append its schema violations to `errors`."""
    try:
        return PackFile.model_validate(data)
    except ValidationError as error:
        violations = error.errors()
    # A misspelt key also makes the correct key missing. Only the misspelling is reported.
    parents_of_unknown_keys = {item["loc"][:-1] for item in violations if item["type"] == "extra_forbidden"}
    invalid_paths = set()  # (section, item, field), each reported once
    for violation in violations:
        path = violation["loc"]
        location = SourceLocation(root.file, root.line_numbers, path)
        is_caused_by_misspelling = violation["type"] == "missing" and path[:-1] in parents_of_unknown_keys
        if violation["type"] == "extra_forbidden":
            valid_keys = _get_model_class(path[:-1]).model_fields
            errors.append(location.make_error(format_unknown_name("key", path[-1], valid_keys)))
        elif path[:3] not in invalid_paths and not is_caused_by_misspelling:
            errors.append(location.make_error(f"{'.'.join(map(str, path))}: {violation['msg']}"))
        invalid_paths.add(path[:3])
    for path in invalid_paths:
        _remove_invalid_value(data, path)
    try:
        return PackFile.model_validate(data)
    except ValidationError:
        return PackFile()


def _remove_invalid_value(data: dict[Any, Any], path: KeyPath) -> None:
    """Remove the value at `path` from `data`, or replace it with a placeholder where one is required."""
    section, *subpath = path
    if subpath and section in _PLACEHOLDER_ITEMS:
        index, *invalid_keys = subpath
        item = data[section][index]
        valid_fields = {}
        if isinstance(item, dict):
            valid_fields = {key: value for key, value in item.items() if key not in invalid_keys}
        data[section][index] = {"id": f"_{id(item)}_{index}", **_PLACEHOLDER_ITEMS[section], **valid_fields}
    elif subpath and section in ("thresholds", "facts"):
        data[section][subpath[0]] = 1 if section == "thresholds" else {}
    else:
        data.pop(section, None)


def _get_model_class(path: Sequence[str | int]) -> type[BaseModel]:
    """Return the pydantic model of the mapping at `path`, whose keys alternate between a field and an item of it."""
    annotation: Any = PackFile
    for key in path[::2]:
        annotation = annotation.model_fields[key].annotation
        while not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
            item_type_index = 1 if annotation.__origin__ is dict else 0
            annotation = get_args(annotation)[item_type_index]
    return annotation  # type: ignore[no-any-return]
