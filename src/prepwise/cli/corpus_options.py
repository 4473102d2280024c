"""Options of the commands that fit many models."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from prepwise.cli.options import Seed

Corpus = Annotated[str, typer.Argument(metavar="CORPUS", help="A directory of tables, with an optional manifest.csv.")]
Models = Annotated[
    list[str] | None, typer.Option("--model", "-m", help="Only this model. Repeat it, or join names by commas.")
]
Datasets = Annotated[
    list[str] | None, typer.Option("--dataset", help="Only this dataset. Repeat it, or join names by commas.")
]
Folds = Annotated[int, typer.Option("--folds", min=2, help="Number of cross-validation folds.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", help="Number of processes; -1 is one for each core.")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]
Resume = Annotated[
    Path | None, typer.Option("--resume", metavar="DIRECTORY", help="Cache finished fits here, and reuse them.")
]
Loss = Annotated[
    bool, typer.Option("--loss", help="Score by the percentage of the plain baseline's log loss or RMSE removed.")
]


@dataclass(frozen=True)
class ExecutionOptions:
    """Where the fits run, and where their results are cached."""

    resume: Resume = None
    jobs: Jobs = None
    scheduler: Scheduler = None

    def to_keywords(self) -> dict[str, Any]:
        """Return keywords for the evaluator. The progress bar is shown only on a terminal."""
        return {"n_jobs": self.jobs, "resume": self.resume, "progress": sys.stderr.isatty()}


@dataclass(frozen=True)
class CorpusOptions:
    """Which datasets and models of a corpus are scored, and how."""

    model: Models = None
    dataset: Datasets = None
    rows: Annotated[int, typer.Option("--rows", min=1, help="Sample each table down to this many rows.")] = 2000
    folds: Folds = 3
    seed: Seed = 0

    def to_keywords(self) -> dict[str, Any]:
        return {
            "models": split_names(self.model),
            "datasets": split_names(self.dataset),
            "rows": self.rows,
            "folds": self.folds,
            "random_state": self.seed,
        }


def split_names(values: list[str] | None) -> list[str]:
    """Return the names in the values of a repeatable option, each of which may hold several joined by commas."""
    return [name.strip() for value in values or () for name in value.split(",")]
