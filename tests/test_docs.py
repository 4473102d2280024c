"""Runs every python and sh block of the README and the docs, page by page, in an empty directory.

An `output` block must be what the block before it prints, where `...` stands for any text.
`python tests/test_docs.py PAGE...` rewrites those that are not.
"""

import doctest
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# These act on a clone: CI itself runs the make targets, and test_packaging the install.
CLONE_COMMAND = re.compile(r"^(make|pip|git clone|cd prepwise)\b")
END_OF_BLOCK = "\0"


def to_script(page):
    """Return one Python script for the page, so that its python blocks share their names."""
    lines = ["import pathlib as _pathlib, subprocess as _subprocess"]
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file_header := re.match(r"# file: (\S+)\n", code):
            lines.append(f"_pathlib.Path({file_header[1]!r}).parent.mkdir(parents=True, exist_ok=True)")
            lines.append(f"_pathlib.Path({file_header[1]!r}).write_text({code!r}, encoding='utf-8')")
        elif language == "python":
            lines.append(code)
        elif language == "sh" and ("PREPWISE_CORPUS" in os.environ or "PREPWISE_CORPUS" not in code):
            commands = "\n".join(line for line in code.splitlines() if not CLONE_COMMAND.match(line))
            lines.append(f"_subprocess.run(['bash', '-ec', {commands!r}], check=True)")
        lines.append(f"print(end={END_OF_BLOCK!r})")
    return "\n".join(lines)


def find_stale_outputs(page, directory):
    """Run the page, and return each stale output block with what was printed."""
    (directory / "examples").symlink_to(ROOT / "examples")
    (directory / "page.py").write_text(to_script(page), encoding="utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for script in ("examples/customers.py", "page.py"):
        command = [sys.executable, "-u", "-X", "utf8", script]
        process = subprocess.run(command, cwd=directory, env=environment, capture_output=True, encoding="utf-8")
        assert process.returncode == 0, process.stderr[-3000:]
    blocks = BLOCK.finditer(page.read_text(encoding="utf-8"))
    matches, flags = doctest.OutputChecker().check_output, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return [
        (block, printed)
        for block, printed in zip(blocks, ["", *process.stdout.split(END_OF_BLOCK)], strict=False)
        if block[1] == "output" and not matches(block[2], printed, flags)
    ]


def rewrite_outputs(page):
    """A block whose last line is `...` keeps its length."""
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as directory:
        for block, printed in reversed(find_stale_outputs(page, Path(directory))):
            old, new = block[2].splitlines(), [line.rstrip() for line in printed.rstrip().splitlines()]
            if old[-1:] == ["..."] and len(new) >= len(old):
                new = [*new[: len(old) - 1], "..."]
            text = text[: block.start(2)] + "".join(f"{line}\n" for line in new) + text[block.end(2) :]
    page.write_text(text, encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_code_blocks_run(page, tmp_path):
    for block, printed in find_stale_outputs(page, tmp_path):
        pytest.fail(f"the page shows\n{block[2]}\nbut the code prints\n{printed}\nrun: python {__file__} {page}")


def test_stale_output_is_detected_and_rewritten(tmp_path):
    page = tmp_path / "page.md"
    expected = "```python\nprint(6 * 7)\n```\n```output\n42\n```\n```sh\nseq 5\n```\n```output\n1\n2\n...\n```\n"
    page.write_text(expected.replace("42", "41").replace("1\n2\n", "1\n3\n"))
    rewrite_outputs(page)
    assert page.read_text() == expected


def find_anchors(page):
    text = page.read_text(encoding="utf-8")
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    heading_anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
    return heading_anchors | set(re.findall(r'<span id="([^"]+)">', text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in find_anchors(target), path


def test_site_lists_every_page():
    listed = re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    assert {ROOT / "docs" / name for name in listed} == set(PAGES[1:])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        rewrite_outputs(Path(name))
