"""`prepwise rules list`"""

import json
from typing import Annotated, Literal

import typer

from prepwise.cli import options
from prepwise.cli.output import print_document


def list_rules(
    pack: Annotated[str | None, typer.Argument(metavar="[PACK]", help="The same as --rules.")] = None,
    rules: options.Rules = "default",
    guards: Annotated[bool, typer.Option("--guards", help="Also list the rules compiled from the steps.")] = False,
    decision_table: Annotated[
        bool, typer.Option("--decision-table", help="Group the rules by decision, with conditions beside actions.")
    ] = False,
    output_format: Annotated[Literal["text", "markdown", "json"], typer.Option("--format")] = "text",
) -> None:
    """List a pack's rules, inherited ones too, with the points of score that each was measured to gain."""
    from prepwise.explain.rule_descriptions import build_rule_listing, rule_to_dict
    from prepwise.rules.loader import load_rules
    from prepwise.rules.step_guards import GUARD_PACK

    rule_base = load_rules(pack or rules)
    listed_rules = [*(rule for rule in rule_base.rules if guards and rule.pack == GUARD_PACK), *rule_base.written]
    if output_format == "json":
        print(json.dumps([rule_to_dict(rule_base, rule) for rule in listed_rules], indent=2))
    else:
        print_document(build_rule_listing(rule_base, listed_rules, as_decision_table=decision_table), output_format)


def register(app: typer.Typer) -> None:
    app.command("list")(list_rules)
