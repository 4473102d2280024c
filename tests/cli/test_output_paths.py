"""No output replaces an input or another output, and no write leaves a partial file."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from prepwise.cli.output_files import write_output

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links and signals")

FIT = "fit rows.csv -t y -m linear"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} -o log.jsonl --log log.jsonl", "two outputs"),
        (f"{FIT} -o new --log ./new", "two outputs"),
        (f"{FIT} -o log.jsonl --log hard_link", "two outputs"),
        (f"{FIT} -o new --log rows.csv", "is an input"),
        (f"{FIT} -o packs/parent.yaml --rules packs/child.yaml", "is an input"),
        (f"{FIT} -o packs/parent.evidence.json --rules packs/child.yaml", "is an input"),
        (f"{FIT} -o log.jsonl --related orders=log.jsonl,on=x", "is an input"),
        ("advise tables -t y -m linear --log tables/log.jsonl", "inside the input directory"),
        ("predict saved tables -o tables/year=1/scored.parquet", "inside the input directory"),
        ("predict saved tables -o link_into_tables", "inside the input directory"),
        ("predict saved tables -o rows.csv", "is an input"),
        ("evaluate rows.csv -t y -m linear -o new --resume new", "two outputs"),
        ("evaluate rows.csv -t y -m linear -o new --resume new/cache", "two outputs"),
        ("compare tables --resume tables", "is an input"),
        ("reproduce tables --resume tables/cache", "inside the input directory"),
        ("rules diff default default --corpus tables --resume tables", "is an input"),
        ("rules evidence packs/child.yaml tables --write -o packs/child.evidence.json", "is an input"),
    ],
)
def test_colliding_paths_raise_error(cli, command, message, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("tables/year=1").mkdir(parents=True)
    Path("packs").mkdir()
    Path("packs/parent.yaml").write_text("description: A parent pack.\n")
    Path("packs/child.yaml").write_text("extends: parent.yaml\n")
    Path("rows.csv").write_text("x,y\n1,2\n")
    Path("log.jsonl").touch()
    Path("hard_link").hardlink_to("log.jsonl")
    Path("link_into_tables").symlink_to("tables/new.csv")
    Path("tables/year=1/part").symlink_to(tmp_path / "rows.csv")
    code, _, err = cli(*command.split())
    assert (code, message in err) == (2, True), err


def test_symlink_target_is_replaced_atomically(tmp_path):
    (target := tmp_path / "first.csv").write_text("old")
    (link := tmp_path / "latest.csv").symlink_to("first.csv")
    with target.open() as old_file:
        write_output(link, "new")
        assert (old_file.read(), target.read_text(), link.is_symlink()) == ("old", "new", True)


def test_descriptor_path_is_written_in_place(tmp_path):
    with (tmp_path / "redirected").open("w+") as file:
        write_output(Path(f"/dev/fd/{file.fileno()}"), "new")
        file.seek(0)
        assert file.read() == "new"


def test_sigterm_leaves_no_partial_file(tmp_path):
    (path := tmp_path / "scores.csv").write_text("old")
    script = f"""
import pathlib, signal
from prepwise.core.atomic_write import write_atomically
with write_atomically(pathlib.Path({str(path)!r})) as temporary_path:
    temporary_path.write_text("partial")
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM
    assert (os.listdir(tmp_path), path.read_text()) == (["scores.csv"], "old")
