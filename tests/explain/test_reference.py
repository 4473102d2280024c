from pathlib import Path

import pytest

from prepwise import load_rules
from tools.generate_reference import BUILTIN_PACKS, generate_pages

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.slow
def test_generated_pages_are_current():
    stale_paths = [path for path, text in generate_pages().items() if (DOCS / path).read_text(encoding="utf-8") != text]
    assert not stale_paths, "run: python -m tools.generate_reference docs"


@pytest.mark.slow
def test_every_rule_has_one_anchor():
    text = generate_pages()["reference/rules.md"]
    for name in BUILTIN_PACKS:
        for rule in load_rules(name).written:
            assert text.count(f'<span id="{rule.id}">') == 1, rule.id
