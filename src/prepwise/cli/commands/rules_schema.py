"""`prepwise rules schema`"""

import json
from typing import Annotated

import typer

from prepwise.cli.output import print_file


def print_schema(
    pack: Annotated[str, typer.Argument(metavar="[PACK]", help="The pack whose own facts to include.")] = "default",
) -> None:
    """Print a JSON Schema of rule files that knows the installed facts and steps, for an editor."""
    from prepwise.rules.json_schema import build_installed_pack_schema
    from prepwise.rules.loader import load_rules

    print_file(json.dumps(build_installed_pack_schema(load_rules(pack)), indent=2, ensure_ascii=False))


def register(app: typer.Typer) -> None:
    app.command("schema")(print_schema)
