"""`prepwise rules show`"""

import json
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from prepwise.cli.output import print_document

if TYPE_CHECKING:
    from prepwise.rules.rulebase import RuleBase


def show_rule(
    rule: Annotated[
        str,
        typer.Argument(metavar="ID", help="A rule's or an invariant's id, as `rules list` and explanations give it."),
    ],
    rules: Annotated[
        str | None,
        typer.Option("--rules", help="A pack's name or a path. Without it, the built-in packs are searched."),
    ] = None,
    output_format: Annotated[Literal["text", "markdown", "json"], typer.Option("--format")] = "text",
) -> None:
    """Show one rule: its condition, thresholds, reason, source, measured evidence and examples."""
    from prepwise.explain.rule_descriptions import describe_invariant, describe_rule, invariant_to_dict, rule_to_dict
    from prepwise.rules.loader import load_rules

    pack = load_rules(rules) if rules else _find_builtin_pack(rule)
    invariant = next(
        (invariant for invariant in pack.invariants if invariant.id == rule and rule not in pack.pack.rules), None
    )
    if output_format == "json":
        print(json.dumps(invariant_to_dict(invariant) if invariant else rule_to_dict(pack, pack[rule]), indent=2))
    else:
        print_document(describe_invariant(invariant) if invariant else describe_rule(pack, pack[rule]), output_format)


def _find_builtin_pack(rule_id: str) -> "RuleBase":
    from prepwise.errors import UsageError, format_unknown_name
    from prepwise.rules.loader import PACKS, load_rules

    rule_ids: dict[str, None] = {}
    for pack in map(load_rules, PACKS):
        rule_ids |= dict.fromkeys(rule.id for rule in pack.rules)
        if rule_id in rule_ids:
            return pack
    raise UsageError(format_unknown_name("rule", rule_id, rule_ids))


def register(app: typer.Typer) -> None:
    app.command("show")(show_rule)
