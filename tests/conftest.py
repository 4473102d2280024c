import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Workers share the cores, and thread pools would oversubscribe them.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# Spark's workers take their Python from here, in whichever test starts the one context.
os.environ["PYSPARK_PYTHON"] = sys.executable

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_terminal_width(monkeypatch):
    """Workers inherit COLUMNS from readline, and printed text would wrap at it."""
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture(scope="session")
def corpus():
    """The directory of real tables that PREPWISE_CORPUS names; it holds dev/, paper/ and raw/."""
    if not (directory := os.environ.get("PREPWISE_CORPUS")):
        pytest.skip("PREPWISE_CORPUS is not set")
    return Path(directory)


@pytest.fixture
def customers():
    """The docs' synthetic table, as X and y."""
    from examples.customers import customers

    table = customers()
    return table, table.pop("churned")


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and returns its exit code, output and errors."""
    from prepwise.cli.app import main

    def run_command(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return (exit_info.value.code, *capsys.readouterr())

    return run_command
