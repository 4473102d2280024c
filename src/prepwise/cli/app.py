"""Assembles the commands, and turns a PrepwiseError into one line and exit code 2."""

import atexit
import gc
import os
import pkgutil
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from prepwise.cli import commands
from prepwise.cli.output import configure_streams
from prepwise.core.text import escape_control_characters
from prepwise.errors import PrepwiseError, is_exclude_synonym
from prepwise.version import __version__

_BAD_INPUT_EXIT_CODE = 2
_GC_THRESHOLD = 50_000


class _CommandGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Run the command. An unknown option such as --drop or --ignore gets an error that suggests --exclude."""
        try:
            return super().invoke(ctx)
        except Exception as error:  # the parser's errors come from click or from typer's own copy, by its version
            usage_error: Any = error
            if hasattr(error, "possibilities") and is_exclude_synonym(getattr(error, "option_name", "")):
                options = (name for option in usage_error.ctx.command.params for name in option.opts)
                usage_error.possibilities = [
                    name for name in options if name == "--exclude"
                ] or usage_error.possibilities
            raise


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"prepwise {__version__}")
        raise typer.Exit


def build_app() -> typer.Typer:
    settings: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None, "pretty_exceptions_enable": False}
    app = typer.Typer(cls=_CommandGroup, add_completion=False, **settings)
    rules = typer.Typer(help="List, show, check, compare and export rule packs.", **settings)

    @app.callback()
    def handle_global_options(
        version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
    ) -> None:
        """Tells you how to preprocess a table for your model, and why."""

    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").register(rules if module.name.startswith("rules_") else app)
    app.add_typer(rules, name="rules")
    return app


def main(arguments: list[str] | None = None) -> None:
    configure_streams()
    if arguments is None:  # run as a program: garbage collection of the imports would take a quarter of a short run
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(
            f"warning: {escape_control_characters(message)}", file=sys.stderr
        )
        try:
            build_app()(arguments, prog_name="prepwise")
        except BrokenPipeError:
            # The reader, such as `head`, closed the pipe. Flushing stdout at exit would raise the error again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (PrepwiseError, OSError) as error:
            print(f"error: {escape_control_characters(error)}", file=sys.stderr)
            sys.exit(_BAD_INPUT_EXIT_CODE)
