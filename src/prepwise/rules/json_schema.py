"""The JSON Schema of rule packs."""

from typing import Any

from prepwise.core.facts import ROLE, TASK, Fact
from prepwise.core.plan import NONE, SLOTS
from prepwise.rules.conditions import ORDERINGS
from prepwise.rules.invariants import TRAITS
from prepwise.rules.patterns import PATTERNS
from prepwise.rules.rulebase import RuleBase
from prepwise.rules.schema import PACK_FORMAT, PackFile
from prepwise.steps.catalogue import CATALOGUE, Entry

Schema = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_FACT_NAME_PATTERN = r"^\w+\.[\w.-]+$"
_STRING: Schema = {"type": "string"}
_SCALAR: Schema = {"type": ["boolean", "number", "string"]}
_NUMBER: Schema = {"type": ["number", "string"], "pattern": r"^\$"}  # a number or a `$threshold`
_BOOLEAN: Schema = {"enum": [True, False, "yes", "no", "on", "off"]}


def build_pack_schema() -> Schema:
    """Build the schema of a pack's structure, which lists no facts or steps.

    The pydantic models leave `when` and `then` to the compiler, so their grammar is added here.
    """
    schema = PackFile.model_json_schema()
    definitions = schema["$defs"]
    step = {"type": ["string", "object"], "maxProperties": 1, "additionalProperties": {"type": ["object", "null"]}}
    definitions["Condition"] = _build_condition_schema()
    definitions["Steps"] = {"anyOf": [{"type": "null"}, _allow_list(step)]}
    definitions["Action"] = _build_action_schema()
    definitions["Demands"] = _make_object(
        dict.fromkeys(SLOTS, _make_ref("Steps"))
        | dict.fromkeys(TRAITS, _BOOLEAN)
        | dict.fromkeys((ROLE, TASK), _allow_list(_STRING))
    )
    constraints = dict.fromkeys(("always", "never"), _make_ref("Demands"))
    definitions["InvariantSpec"]["properties"] |= {"when": _make_ref("Condition"), **constraints}
    definitions["RuleSpec"]["properties"] |= {"when": _make_ref("Condition"), "then": _make_ref("Action")}
    # A key with a null value is equivalent to an absent key.
    schema["properties"] = {key: {"anyOf": [value, {"type": "null"}]} for key, value in schema["properties"].items()}
    return schema


def build_installed_pack_schema(rules: RuleBase) -> Schema:
    """Build a pack schema that lists the facts of `rules`, and the installed steps of each slot."""
    schema = add_format_bounds(build_pack_schema(), PACK_FORMAT)
    definitions = schema["$defs"]
    for slot in SLOTS:
        entries = [entry for entry in CATALOGUE.values() if slot in entry.slots]
        definitions[f"Steps-{slot}"] = _build_steps_schema(entries)
    slots = {slot: _make_ref(f"Steps-{slot}") for slot in SLOTS}
    forbid = {"anyOf": [_allow_list({"enum": [*CATALOGUE, *TRAITS]}), _make_object(slots)]}
    derived_facts = {fact.name: _build_value_schema(fact) for fact in rules.facts.values() if fact.derived}
    role_and_task = {name: _allow_list(_build_value_schema(rules.facts[name])) for name in (ROLE, TASK)}
    comparisons = {fact.name: _build_comparison_schema(fact) for fact in rules.facts.values()}
    definitions["Condition"]["properties"] |= comparisons
    definitions["Action"]["properties"] |= slots | {"forbid": forbid} | derived_facts
    definitions["Demands"]["properties"] |= slots | role_and_task
    del definitions["Condition"]["patternProperties"], definitions["Action"]["patternProperties"]
    return schema


def add_format_bounds(schema: Schema, max_version: int) -> Schema:
    """Limit the `format` property of `schema` to `max_version`, and declare the schema's dialect."""
    schema["properties"]["format"] = {"type": "integer", "minimum": 1, "maximum": max_version, "default": 1}
    return {"$schema": _DIALECT, **schema}


def _build_condition_schema() -> Schema:
    set_operators = dict.fromkeys(("in", *PATTERNS), _allow_list(_SCALAR))
    operators = _make_object({**dict.fromkeys(ORDERINGS, _NUMBER), **set_operators, "known": _BOOLEAN})
    conditions = _allow_list(_make_ref("Condition"))
    return _make_object(
        {"all": conditions, "any": conditions, "not": _make_ref("Condition")},
        fact_schema={"anyOf": [_allow_list(_SCALAR), operators | {"minProperties": 1}]},
    )


def _build_action_schema() -> Schema:
    finding = _make_object({"kind": _STRING, "severity": {"enum": ["error", "warning", "note"]}})
    step_names = _allow_list(_STRING)
    properties = {
        **dict.fromkeys(SLOTS, _make_ref("Steps")),
        "forbid": {"anyOf": [step_names, _make_object(dict.fromkeys(SLOTS, step_names))]},
        "finding": {"anyOf": [_STRING, finding | {"required": ["kind"]}]},
    }
    return _make_object(properties, fact_schema=_SCALAR) | {"minProperties": 1}


def _build_value_schema(fact: Fact) -> Schema:
    schema_by_type: dict[str, Schema] = {"bool": _BOOLEAN, "choice": {"enum": list(fact.choices)}, "text": _SCALAR}
    return {"description": fact.meaning, **schema_by_type.get(fact.type, _NUMBER)}


def _build_comparison_schema(fact: Fact) -> Schema:
    values = _allow_list(_build_value_schema(fact))
    typed_operators = {}
    if fact.is_numeric:
        typed_operators = dict.fromkeys(ORDERINGS, _NUMBER)
    elif fact.type == "text":
        typed_operators = dict.fromkeys(PATTERNS, values)
    operators = _make_object({**typed_operators, "in": values, "known": _BOOLEAN}) | {"minProperties": 1}
    return {"description": fact.meaning, "anyOf": [values, operators]}


def _build_steps_schema(entries: list[Entry]) -> Schema:
    step_names = [{"const": entry.name, "description": entry.summary} for entry in entries]
    steps_with_parameters = _make_object({entry.name: _build_parameters_schema(entry) for entry in entries})
    return _allow_list({"anyOf": [{"enum": [NONE, None]}, *step_names, steps_with_parameters | {"maxProperties": 1}]})


def _build_parameters_schema(entry: Entry) -> Schema:
    properties = {
        name: {"default": list(default) if isinstance(default, tuple) else default}
        for name, default in entry.params.items()
    }
    properties |= {name: _allow_list({"enum": list(choices)}) for name, choices in entry.choices.items()}
    return _make_object(properties) | {"type": ["object", "null"], "description": entry.summary}


def _make_ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _allow_list(item: Schema) -> Schema:
    """Return a schema that accepts one `item` or an array of them."""
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _make_object(properties: Schema, fact_schema: Schema | None = None) -> Schema:
    """Return the schema of an object with only `properties`, and any fact name as a key if `fact_schema` is given."""
    patterns = {"patternProperties": {_FACT_NAME_PATTERN: fact_schema}} if fact_schema else {}
    return {"type": "object", "properties": properties, **patterns, "additionalProperties": False}
