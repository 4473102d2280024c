"""`prepwise rules check`"""

import sys
from typing import Annotated, Literal

import typer

from prepwise.cli.output import print_document, print_file
from prepwise.core.text import escape_control_characters
from prepwise.errors import PrepwiseError

PACK_HELP = "A pack's name, a path, or REVISION:PATH in git."
AuditFormat = Annotated[
    Literal["text", "markdown", "json"], typer.Option("--format", help="markdown suits a pull request.")
]
Timeout = Annotated[float, typer.Option("--timeout", min=0, help="The solver's timeout in seconds.")]


def check_packs(
    packs: Annotated[list[str], typer.Argument(metavar="PACK...", help=PACK_HELP)],
    output_format: AuditFormat = "text",
    inherited: Annotated[
        bool, typer.Option("--inherited", help="Also report on the rules that PACK inherits.")
    ] = False,
    timeout: Timeout = 120,
) -> None:
    """Prove that each pack keeps its invariants, and has no ties, undecided slots or unused rules.

    Exits 1 on a finding, and on a solver timeout.
    """
    from prepwise import audit
    from prepwise.rules.source import PackError

    checks, errors = [], list[PrepwiseError]()
    for pack in packs:
        try:
            checks.append(audit.check(pack, inherited=inherited, seconds=timeout))
        except PrepwiseError as error:
            errors += error.errors if isinstance(error, PackError) else [error]
    if output_format != "json" and checks:
        print_document([block for check in checks for block in check.to_blocks()], output_format)
    elif checks:
        documents = ",\n".join(check.to_json() for check in checks)
        print_file(documents if len(packs) == 1 else f"[{documents}]")
    for message in dict.fromkeys(map(escape_control_characters, errors)):  # packs may share a faulty parent
        print(f"error: {message}", file=sys.stderr)
    if errors:
        raise typer.Exit(2)
    raise typer.Exit(0 if all(check.passed for check in checks) else 1)


def register(app: typer.Typer) -> None:
    app.command("check")(check_packs)
