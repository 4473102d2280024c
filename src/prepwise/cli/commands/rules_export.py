"""`prepwise rules export`"""

import json
from typing import Annotated

import typer

from prepwise.cli import options


def export_pack(
    pack: Annotated[
        str | None, typer.Argument(metavar="[PACK]", help="A pack's name or path; the same as --rules.")
    ] = None,
    rules: options.Rules = "default",
) -> None:
    """Print a pack as JSON rulesets for durable-rules."""
    from prepwise.adapters import durable

    print(json.dumps(durable.export_rules(pack or rules), indent=2))


def register(app: typer.Typer) -> None:
    app.command("export")(export_pack)
