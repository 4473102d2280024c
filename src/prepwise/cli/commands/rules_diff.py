"""`prepwise rules diff`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from prepwise.cli.commands.rules_check import PACK_HELP, AuditFormat, Timeout
from prepwise.cli.corpus_options import (
    CorpusOptions,
    ExecutionOptions,
)
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output import print_document, print_file
from prepwise.cli.output_files import check_outputs
from prepwise.errors import UsageError

Replay = Annotated[Path | None, typer.Option("--replay", metavar="LOG", help="Replay the decisions in this log.")]
Corpus = Annotated[Path | None, typer.Option("--corpus", metavar="DIR", help="Refit changed plans on these tables.")]
MaxLoss = Annotated[
    float | None,
    typer.Option(
        "--max-loss", metavar="POINTS", min=0, help="Allow changes, unless a (dataset, model) pair loses more."
    ),
]


def diff_packs(
    old: Annotated[str, typer.Argument(metavar="OLD", help=PACK_HELP)],
    new: Annotated[str | None, typer.Argument(metavar="[NEW]", help="Likewise. With --upgrade, OLD again.")] = None,
    *,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Give NEW the installed packs in place of pinned ones.")
    ] = False,
    allow_changes: Annotated[
        bool,
        typer.Option(
            "--allow-changes", help="Exit 1 only for an invariant, a log that is not reproduced, or --max-loss."
        ),
    ] = False,
    output_format: AuditFormat = "text",
    full: Annotated[bool, typer.Option("--full", help="Do not summarise a large diff.")] = False,
    timeout: Timeout = 120,
    replay: Replay = None,
    corpus: Corpus = None,
    max_loss: MaxLoss = None,
    corpus_options: CorpusOptions,
    execution: ExecutionOptions,
) -> None:
    """Prove what a change of rules does, and measure what it costs.

    Exits 1 if the packs decide differently, and on a solver timeout.
    """
    from prepwise import audit

    corpus_keywords: dict[str, Any] = {}
    with ExitStack() as stack:
        if corpus:
            from prepwise.evaluator.parallel import cluster

            # A git revision, such as HEAD:rules.yaml, is not a path.
            pack_paths = [pack for pack in (old, new) if pack and Path(pack).exists()]
            check_outputs(filter(None, (corpus, replay)), rules=pack_paths, resume=execution.resume)
            stack.enter_context(cluster(execution.scheduler))
            corpus_keywords = corpus_options.to_keywords() | execution.to_keywords()
        else:
            corpus_flags = {
                "max-loss": max_loss,
                "model": corpus_options.model,
                "dataset": corpus_options.dataset,
                "resume": execution.resume,
                "scheduler": execution.scheduler,
            }
            for flag, value in corpus_flags.items():
                if value not in (None, []):
                    raise UsageError(f"--{flag} applies only with --corpus")
        result = audit.diff(
            old,
            new,
            upgrade=upgrade,
            replay=replay,
            corpus=corpus,
            max_loss=max_loss,
            seconds=timeout,
            **corpus_keywords,
        )
    if output_format == "json":
        print_file(result.to_json())
    else:
        print_document(result.to_blocks(full=full), output_format)
    passed = result.safe if allow_changes and max_loss is None else result.passed
    raise typer.Exit(0 if passed else 1)


def register(app: typer.Typer) -> None:
    app.command("diff")(expand_option_groups(diff_packs))
