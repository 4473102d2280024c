"""Compilation of rule and invariant specs. Every name and type is checked against the declared facts and steps."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args

from prepwise.core.facts import ROLE, TASK, Fact, Value
from prepwise.core.plan import COLUMN_SLOTS, NONE, SLOTS, TARGET_SLOT, Chain, StepSpec
from prepwise.core.trace import Severity
from prepwise.errors import RuleError, UsageError, format_unknown_name
from prepwise.rules.conditions import ORDERINGS, All, AnyOf, Compare, Condition, Not, iter_comparisons
from prepwise.rules.invariants import TRAITS, Constraint, Invariant
from prepwise.rules.patterns import ANY_WORDS, PATTERNS, parse_word_pattern
from prepwise.rules.rule import PLACEHOLDER, Rule
from prepwise.rules.schema import Example, InvariantSpec, RuleSpec, Threshold
from prepwise.rules.source import SourceLocation, collect_errors, parse_boolean
from prepwise.steps.catalogue import CATALOGUE, Entry, get_step_entry, make_step

OPERATORS = (*ORDERINGS, "in", "known", *PATTERNS)


def parse_step_chain(slot: str, raw_chain: Any) -> Chain:
    """Parse the value of `slot`: `none`, a step's name, `{name: {parameter: value}}`, or a list of steps."""
    if raw_chain is None or raw_chain == NONE:
        return ()
    steps = [make_step(name, slot, params) for name, params in map(_parse_step, _as_list(raw_chain))]
    entries = [CATALOGUE[step.name] for step in steps]
    if slot == "parse" and len(entries) > 1:
        raise UsageError(f"the parse slot takes one step, got {len(entries)}")
    if entries and entries[-1].branch:
        raise UsageError(f"{entries[-1].name} only adds features, so another step must follow it in the {slot} slot")
    for index, entry in enumerate(entries):
        if entry.needs != "any" and any(previous.gives == "signed" for previous in entries[:index]):
            raise UsageError(f"{entry.name} needs {entry.needs} input, but a step before it may output negative values")
    return tuple(steps)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _parse_step(raw_step: Any) -> tuple[Any, dict[str, Any]]:
    """Return the name and the parameters of a step given as a name or as `{name: {parameter: value}}`."""
    name, params = raw_step, None
    if isinstance(raw_step, dict) and len(raw_step) == 1:
        name, params = next(iter(raw_step.items()))
    params = params or {}
    if isinstance(name, dict) or not isinstance(params, dict):
        raise UsageError(f"expected a step as a name or as {{name: {{parameter: value}}}}, got {raw_step!r}")
    boolean_params = [key for key, default in get_step_entry(name).params.items() if isinstance(default, bool)]
    return name, {key: parse_boolean(value) if key in boolean_params else value for key, value in params.items()}


class RuleCompiler:
    """Compiler for one rule or invariant. It records the thresholds that are used, and appends to `errors`."""

    def __init__(self, facts: Mapping[str, Fact], thresholds: Mapping[str, Threshold], errors: list[RuleError]) -> None:
        self.facts = facts
        self.thresholds = thresholds
        self.errors = errors
        self.used_thresholds: dict[str, float] = {}

    def compile_rule(self, spec: RuleSpec, location: SourceLocation, pack_name: str, is_builtin: bool) -> Rule:
        when = self.compile_condition(spec.when, location / "when")
        derives, proposes, finding = {}, {}, None
        forbids: frozenset[tuple[str, str]] = frozenset()
        for key, value in spec.then.items():
            action_location = location / "then" / key
            with collect_errors(self.errors, action_location):
                if key in SLOTS:
                    proposes[key] = parse_step_chain(key, self._resolve_thresholds(value, action_location))
                elif key == "forbid":
                    forbids = _parse_forbidden_steps(value)
                elif key == "finding":
                    finding = _parse_finding(value)
                else:
                    derives[key] = self._parse_derived_value(key, value, action_location)
        self._check_placeholders(spec.because, location / "because")
        examples = [
            self._compile_example(example, location / "examples" / index) for index, example in enumerate(spec.examples)
        ]
        rule = Rule(
            id=spec.id,
            when=when,
            derives=derives,
            proposes=proposes,
            forbids=forbids,
            finding=finding,
            priority=spec.priority,
            because=" ".join(spec.because.split()),
            source=spec.source,
            purpose=spec.purpose or "guard",
            examples=tuple(examples),
            thresholds=self.used_thresholds,
            pack=pack_name,
            owner=spec.owner,
            is_builtin=is_builtin,
            location=location,
        )
        with collect_errors(self.errors, location):
            self._check_scope(rule)
        return rule

    def compile_invariant(self, spec: InvariantSpec, location: SourceLocation, pack_name: str) -> Invariant:
        when = self.compile_condition(spec.when, location / "when")
        per_column = any(comparison.fact.startswith("column.") for comparison in iter_comparisons(when))
        if not spec.always and not spec.never:
            self.errors.append(location.make_error("an invariant needs `always` or `never`"))
        constraints: list[Constraint] = []
        clauses = []
        for quantifier, raw_constraints in (("always", spec.always), ("never", spec.never)):
            is_required = quantifier == "always"
            for key, value in raw_constraints.items():
                key_location = location / quantifier / key
                with collect_errors(self.errors, key_location):
                    if key in TRAITS:
                        trait_value = parse_boolean(value)
                        constraints += _iter_trait_constraints(key, trait_value, is_required, per_column)
                        clauses.append(f"{quantifier} steps with {key}: {str(trait_value).lower()}")
                    else:
                        options = self._parse_options(key, value, key_location)
                        constraints.append(Constraint(key, options, is_required))
                        clauses.append(f"{quantifier} {key}: {' or '.join(map(_format_option, options))}")
        statement = " and ".join(clauses)
        if spec.when:
            statement += f" where {when}"
        return Invariant(
            id=spec.id,
            when=when,
            constraints=tuple(constraints),
            statement=statement,
            because=" ".join(spec.because.split()),
            owner=spec.owner,
            thresholds=self.used_thresholds,
            pack=pack_name,
            location=location,
        )

    def compile_condition(self, raw_condition: Any, location: SourceLocation) -> Condition:
        """Compile a mapping into the conjunction of its entries."""
        if not isinstance(raw_condition, dict):
            message = f"a condition must be a mapping of facts to values, got {raw_condition!r}"
            self.errors.append(location.make_error(message))
            return All(())
        parts: list[Condition] = []
        for key, value in raw_condition.items():
            with collect_errors(self.errors, location / key):
                parts += self._compile_condition_entry(key, value, location / key)
        return parts[0] if len(parts) == 1 else All(tuple(parts))

    def _compile_condition_entry(self, key: Any, value: Any, location: SourceLocation) -> list[Condition]:
        if key == "not":
            return [Not(self.compile_condition(value, location))]
        if key in ("all", "any"):
            # Each entry of a mapping is a separate operand.
            items = [{name: test} for name, test in value.items()] if isinstance(value, dict) else value
            if not isinstance(items, list):
                raise location.make_error(f"`{key}` takes a list of conditions, got {value!r}")
            operands = tuple(self.compile_condition(item, location / index) for index, item in enumerate(items))
            return [All(operands) if key == "all" else AnyOf(operands)]
        fact = self._get_fact(key, location)
        tests = value if isinstance(value, dict) else {"in": value}
        if not tests:
            raise location.make_error(f"{key} has an empty comparison; expected a value or an operator such as `gt`")
        return [self._compile_comparison(fact, op, operand, location / op) for op, operand in tests.items()]

    def _compile_comparison(self, fact: Fact, op: Any, operand: Any, location: SourceLocation) -> Condition:
        if op not in OPERATORS:
            raise location.make_error(format_unknown_name("comparison", op, OPERATORS))
        if op == "known":
            is_known = parse_boolean(operand)
            if not isinstance(is_known, bool):
                raise location.make_error(f"`known` takes true or false, got {operand!r}")
            return Compare(fact.name, op) if is_known else Not(Compare(fact.name, op))
        threshold_name = operand[1:] if fact.is_numeric and isinstance(operand, str) else None
        if op in ORDERINGS:
            if not fact.is_numeric:
                raise location.make_error(f"{fact.name} is not a number, so `{op}` does not apply")
            return Compare(fact.name, op, self._parse_constant(fact, operand, location), threshold_name)
        if op in PATTERNS and fact.type != "text":
            raise location.make_error(f"{fact.name} is not text, so `{op}` does not apply")
        options = tuple(self._parse_constant(fact, item, location) for item in _as_list(operand))
        if op == "words":
            for option in options:
                _check_word_pattern(str(option), location)
        comparison_class = PATTERNS.get(op, Compare)
        return comparison_class(fact.name, "in", options, threshold_name)

    def _compile_example(self, example: Example, location: SourceLocation) -> Example:
        example_facts: dict[str, Value | None] = {}
        for name, value in example.given.items():
            fact_location = location / "given" / name
            with collect_errors(self.errors, fact_location):
                fact = self._get_fact(name, fact_location)
                example_facts[name] = None if value is None else self._parse_constant(fact, value, fact_location)
        return example.model_copy(update={"given": example_facts})

    def _parse_options(self, subject: str, raw_options: Any, location: SourceLocation) -> tuple[Any, ...]:
        """Parse the values that an invariant requires or forbids for `subject`: a slot, the role or the task."""
        if subject not in (*SLOTS, ROLE, TASK):
            raise UsageError(format_unknown_name("slot or trait", subject, (*SLOTS, *TRAITS, ROLE, TASK)))
        items = _as_list(self._resolve_thresholds(raw_options, location))
        if not items:
            raise UsageError(f"{subject} is an empty list; expected at least one value")
        if subject not in SLOTS:
            return tuple(self._parse_constant(self.facts[subject], item, location) for item in items)
        return tuple(NONE if item in (None, NONE) else _parse_partial_step(subject, item) for item in items)

    def _get_fact(self, name: Any, location: SourceLocation) -> Fact:
        if name not in self.facts:
            raise location.make_error(format_unknown_name("fact", name, self.facts))
        return self.facts[name]

    def _parse_constant(self, fact: Fact, raw_value: Any, location: SourceLocation) -> Value:
        value: Value = raw_value
        if fact.is_numeric:
            value = self._resolve_thresholds(raw_value, location)
        elif fact.type == "bool":
            value = parse_boolean(raw_value)
        if message := fact.describe_type_error(value):
            raise location.make_error(message)
        return value

    def _resolve_thresholds(self, raw_value: Any, location: SourceLocation) -> Any:
        """Return `raw_value` with each `$name` replaced by the value of that threshold."""
        if isinstance(raw_value, dict):
            return {key: self._resolve_thresholds(value, location) for key, value in raw_value.items()}
        if isinstance(raw_value, list):
            return [self._resolve_thresholds(value, location) for value in raw_value]
        if not (isinstance(raw_value, str) and raw_value.startswith("$")):
            return raw_value
        name = raw_value[1:]
        if name not in self.thresholds:
            raise location.make_error(format_unknown_name("threshold", name, self.thresholds))
        return self.used_thresholds.setdefault(name, self.thresholds[name].value)

    def _parse_derived_value(self, name: str, raw_value: Any, location: SourceLocation) -> Value:
        if name not in self.facts:
            derived_names = [fact.name for fact in self.facts.values() if fact.derived]
            valid_keys = [*SLOTS, "forbid", "finding", *derived_names]
            raise location.make_error(format_unknown_name("slot or derived fact", name, valid_keys))
        if not self.facts[name].derived:
            raise location.make_error(f"{name} is measured, so a rule cannot set it")
        return self._parse_constant(self.facts[name], raw_value, location)

    def _check_placeholders(self, template: str, location: SourceLocation) -> None:
        """Check that each placeholder in `template` names a threshold or a fact."""
        for match in PLACEHOLDER.finditer(template):
            with collect_errors(self.errors, location):
                if match[1].startswith("$"):
                    self._resolve_thresholds(match[1], location)
                else:
                    self._get_fact(match[1], location)

    def _check_scope(self, rule: Rule) -> None:
        """Check that no plan depends on target-based facts, and no table-level decision on column facts."""
        slots = [*rule.proposes, *(slot for slot, _ in sorted(rule.forbids))]
        findings_only_facts = [name for name in rule.facts if self.facts[name].findings_only]
        if findings_only_facts and (slots or rule.derives):
            raise rule.location.make_error(
                f"{min(findings_only_facts)} is computed from the target's values, so it may only raise a finding"
            )
        table_decisions = [slot for slot in slots if slot not in COLUMN_SLOTS]
        table_decisions += [name for name in rule.derives if not self.facts[name].per_column]
        if table_decisions and rule.per_column:
            raise rule.location.make_error(
                f"{table_decisions[0]} is decided once for the table, so the rule cannot use column facts"
            )


def _check_word_pattern(pattern: str, location: SourceLocation) -> None:
    for alternatives in parse_word_pattern(pattern):
        if alternatives != [ANY_WORDS] and not all(map(str.isalpha, alternatives)):
            raise location.make_error(f"`words` takes alphabetic words and {ANY_WORDS}, got {'|'.join(alternatives)!r}")


def _parse_partial_step(slot: str, raw_step: Any) -> StepSpec:
    """Parse a step without adding the defaults of its omitted parameters."""
    name, params = _parse_step(raw_step)
    validated_step = make_step(name, slot, params)
    return StepSpec(name=name, params={key: validated_step.params[key] for key in params})


def _format_option(option: Any) -> str:
    if not isinstance(option, StepSpec):
        return str(option)
    params = ", ".join(f"{key}={value}" for key, value in option.params.items())
    return f"{option.name}({params})" if params else option.name


def _iter_trait_constraints(trait: str, value: Any, is_required: bool, per_column: bool) -> Iterator[Constraint]:
    """Yield, for each slot, a constraint that forbids the steps whose `trait` violates the invariant."""
    if not isinstance(value, bool):
        raise UsageError(f"{trait} must be true or false, got {value!r}")
    forbidden_entries = [entry for entry in CATALOGUE.values() if (getattr(entry, trait) == value) != is_required]
    for slot in SLOTS:
        if per_column and slot == TARGET_SLOT:
            continue  # the target's steps take no column as input
        steps = tuple(StepSpec(name=entry.name) for entry in forbidden_entries if slot in entry.slots)
        if steps:
            yield Constraint(slot, steps, is_required=False)


def _parse_forbidden_steps(raw_steps: Any) -> frozenset[tuple[str, str]]:
    """Return (slot, step) pairs from a mapping of slots to steps, or from names of steps or traits, for all slots."""
    if not isinstance(raw_steps, dict):
        entries = [entry for name in _as_list(raw_steps) for entry in _find_entries(name)]
        return frozenset((slot, entry.name) for entry in entries for slot in entry.slots)
    for slot in raw_steps:
        if slot not in SLOTS:
            raise UsageError(format_unknown_name("slot", slot, SLOTS))
    return frozenset(
        (slot, name if name == NONE else make_step(name, slot, {}).name)
        for slot, names in raw_steps.items()
        for name in _as_list(names)
    )


def _find_entries(name: str) -> list[Entry]:
    """Return the step `name`, or else the steps that have the trait `name`."""
    if name in TRAITS and name not in CATALOGUE:
        return [entry for entry in CATALOGUE.values() if getattr(entry, name)]
    return [get_step_entry(name)]


def _parse_finding(raw_finding: Any) -> tuple[str, Severity]:
    """Return the kind and the severity of a finding given as a kind or as a mapping."""
    fields = raw_finding if isinstance(raw_finding, dict) else {"kind": raw_finding}
    unknown_keys = sorted(set(fields) - {"kind", "severity"}, key=str)
    if unknown_keys:
        raise UsageError(format_unknown_name("key", unknown_keys[0], ("kind", "severity")))
    if not isinstance(fields.get("kind"), str):
        raise UsageError(f"a finding needs a `kind` that is a string, got {fields.get('kind')!r}")
    severity = fields.get("severity", "note")
    if severity not in get_args(Severity):
        raise UsageError(format_unknown_name("severity", severity, get_args(Severity)))
    return fields["kind"], severity
