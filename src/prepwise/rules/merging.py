"""Merging of a pack's files with each other and with the parent pack."""

from typing import Any, NamedTuple

from prepwise.core.facts import FACTS, Fact
from prepwise.errors import RuleError, format_unknown_name
from prepwise.rules.rulebase import InvariantSource, Pack, RuleSource
from prepwise.rules.schema import DerivedFact, Threshold
from prepwise.rules.source import ParsedFile, SourceLocation, collect_errors, parse_boolean


class PackSetting(NamedTuple):
    value: Any
    location: SourceLocation


def get_pack_setting(files: list[ParsedFile], key: str) -> PackSetting:
    """Return the value of a pack-level `key`. Any of the `files` may set it, and those that do must agree."""
    first_file, *other_files = [file for file in files if key in file.content.model_fields_set] or files
    value = getattr(first_file.content, key)
    for file in other_files:
        if getattr(file.content, key) != value:
            raise (file.location / key).make_error(f"another file of this pack has {key}: {value}")
    return PackSetting(value, first_file.location / key)


def merge_pack(name: str, files: list[ParsedFile], parent: Pack | None, *, is_builtin: bool) -> Pack:
    """Apply the definitions in `files` on top of `parent`. Errors are collected in the returned pack."""
    inherited = parent or Pack("")
    rules, facts, invariants = dict(inherited.rules), dict(inherited.facts), []
    thresholds, threshold_locations = dict(inherited.thresholds), dict(inherited.threshold_locations)
    errors = [*inherited.errors, *(error for file in files for error in file.errors)]
    inherited_invariants = {source.spec.id: source.location for pack in inherited.lineage for source in pack.invariants}
    definitions = {("invariant", key): location for key, location in inherited_invariants.items()}
    default_purpose = get_pack_setting(files, "purpose").value

    def record_definition(kind: str, key: str, location: SourceLocation) -> None:
        first_location = definitions.setdefault((kind, key), location)
        if first_location is not location:
            errors.append(location.make_error(f"{kind} {key!r} is already defined at {first_location}"))

    for file in files:
        for index, rule_id in enumerate(file.content.disable):
            if rule_id not in inherited.rules and rule_id not in inherited.retired_rules:
                errors.append(_make_disable_error(rule_id, inherited, file.location / "disable" / index))
            rules.pop(rule_id, None)
        thresholds |= {key: Threshold(value=value) for key, value in file.content.retired.thresholds.items()}
    for file in files:
        for key, threshold in file.content.thresholds.items():
            location = file.location / "thresholds" / key
            record_definition("threshold", key, location)
            thresholds[key], threshold_locations[key] = threshold, location
        for key, declaration in file.content.facts.items():
            location = file.location / "facts" / key
            record_definition("fact", key, location)
            with collect_errors(errors, file.location):
                facts[key] = _make_derived_fact(key, declaration, location)
        for index, spec in enumerate(file.content.rules):
            location = file.location / "rules" / index
            record_definition("rule", spec.id, location)
            needs_purpose = default_purpose and not spec.purpose
            complete_spec = spec.model_copy(update={"purpose": default_purpose}) if needs_purpose else spec
            rules[spec.id] = RuleSource(complete_spec, location, name, is_builtin)
        for index, invariant in enumerate(file.content.invariants):
            location = file.location / "invariants" / index
            record_definition("invariant", invariant.id, location)
            invariants.append(InvariantSource(invariant, location))
    return Pack(
        name,
        rules,
        thresholds,
        threshold_locations,
        facts,
        # The ablation result of an inherited rule does not apply to a rule that replaces it.
        evidence={
            key: result for key, result in inherited.evidence.items() if rules.get(key) is inherited.rules.get(key)
        },
        retired_rules=inherited.retired_rules.union(*(file.content.retired.rules for file in files)),
        retired_thresholds=inherited.retired_thresholds.union(*(file.content.retired.thresholds for file in files)),
        errors=tuple(errors),
        invariants=tuple(invariants),
        files=tuple(file.content for file in files),
        parent=parent,
    )


def _make_disable_error(rule_id: str, inherited: Pack, location: SourceLocation) -> RuleError:
    """Return the error for a `disable` entry that names no inherited rule."""
    if any(source.spec.id == rule_id for pack in inherited.lineage for source in pack.invariants):
        return location.make_error(f"{rule_id} is an invariant, which no pack can disable")
    return location.make_error(format_unknown_name("inherited rule", rule_id, inherited.rules))


def _make_derived_fact(name: str, declaration: DerivedFact, location: SourceLocation) -> Fact:
    if name in FACTS:
        raise location.make_error(f"{name} is already a declared fact")
    if not name.startswith(("column.", "table.", "target.", "task.", "model.")):
        raise location.make_error(f"fact {name} must start with column., table., target., task. or model.")
    default = declaration.default
    if declaration.type == "bool":
        default = False if default is None else parse_boolean(default)
    fact = Fact(
        name,
        declaration.type,
        declaration.meaning,
        choices=declaration.choices,
        optional=default is None,
        derived=True,
        default=default,
    )
    if default is not None and (message := fact.describe_type_error(default)):
        raise (location / "default").make_error(message)
    return fact
