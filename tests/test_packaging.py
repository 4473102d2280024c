"""The package works outside the checkout, rule packs and templates included."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def run_python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_gives_advice(source, tmp_path):
    if source == "git":
        requirement = f"git+{ROOT.as_uri()}"
    else:
        run_python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run_python("-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", requirement)
    run_options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    run_python(ROOT / "examples" / "customers.py", **run_options)
    assert str(tmp_path) in run_python("-c", "import prepwise; print(prepwise.__file__)", **run_options)
    command = "advise customers.csv --target churned --model knn --format html".split()
    assert "monthly_fee" in run_python(tmp_path / "site" / "bin" / "prepwise", *command, **run_options)
