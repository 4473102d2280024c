"""`prepwise rules pin`"""

from pathlib import Path
from typing import Annotated

import typer

from prepwise.cli.output import print_document
from prepwise.render.document import Paragraph


def pin_pack(
    pack: Annotated[str, typer.Argument(metavar="PACK", help="An installed pack's name, such as default.")],
    directory: Annotated[Path, typer.Argument(metavar="DIRECTORY", help="Where to write the copy.")],
) -> None:
    """Copy an installed pack, so that no upgrade changes the rules that yours inherits."""
    from prepwise.rules import pinning

    pinned_path, *_ = pinning.pin_pack(pack, directory)
    print_document([Paragraph(f"Pinned. Extend {pinned_path} in place of {pack}.")], "text")


def register(app: typer.Typer) -> None:
    app.command("pin")(pin_pack)
