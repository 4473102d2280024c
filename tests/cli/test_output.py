import os
import subprocess
import sys

import pytest

from prepwise.cli.output_files import check_outputs, write_output
from prepwise.core.atomic_write import write_atomically


@pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes and links")
def test_output_writes_through_links_and_pipes(tmp_path):
    original, link, hard_link, pipe = (tmp_path / name for name in ("real", "link", "hard_link", "pipe"))
    original.write_text("old")
    link.symlink_to(original)
    write_output(link, "through a link")
    assert (link.is_symlink(), original.read_text()) == (True, "through a link")
    hard_link.hardlink_to(original)
    write_output(hard_link, "through a hard link")
    assert original.read_text() == "through a hard link"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    check_outputs([original], pipe)
    write_output(pipe, "through a pipe")
    assert (pipe.is_fifo(), os.read(reader, 99)) == (True, b"through a pipe")
    os.close(reader)


def test_atomic_write_keeps_mode_and_old_content_on_failure(tmp_path):
    (path := tmp_path / "scores.csv").write_text("old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    with pytest.raises(ZeroDivisionError), write_atomically(path) as temporary_path:
        temporary_path.write_text(str(1 / 0))
    assert path.read_text() == "old"
    write_output(path, "new")
    assert (path.read_text(), path.stat().st_mode, os.listdir(tmp_path)) == ("new", mode, ["scores.csv"])


def test_redirected_output_is_utf8_in_any_locale(tmp_path):
    (path := tmp_path / "table.csv").write_text("Tytuł\nwiek_ż,y\n1,a\n2,b\n", encoding="utf-8")
    command = [sys.executable, "-m", "prepwise", "profile", path, "-t", "y"]
    process = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert "wiek_ż" in process.stdout
    assert "Tytuł" in process.stderr
