import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.slow
@pytest.mark.parametrize("library", ["optuna", "flaml"])
def test_search_example_beats_chance(library, tmp_path):
    pytest.importorskip(library)
    command = [sys.executable, EXAMPLES / f"{library}_search.py"]
    output = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert float(output.split("held-out accuracy:")[1]) > 0.6
