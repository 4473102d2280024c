"""Every output escapes text from the data, and none reveals a row."""

import ast
import csv
import io
import json
import pickle
from html.parser import HTMLParser
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import prepwise
from tests.injection_strings import HOSTILE, hostile_table

pytestmark = pytest.mark.filterwarnings("ignore")


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


class InjectionCase(NamedTuple):
    data: tuple
    advice: prepwise.Advice
    answers: list


@pytest.fixture(scope="module")
def injection_case():
    data = hostile_table()
    advice = prepwise.advise(*data, "knn", rules="paper")
    answers = [advice, advice.explain(data=data, depth="full"), advice.what_if("forest")]
    answers += [advice.why_not(name, "maxabs") for name in HOSTILE]
    return InjectionCase(data, advice, answers)


def escape_name(name):
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


def test_terminal_output_escapes_control_characters(injection_case):
    texts = list(map(str, injection_case.answers))
    assert all(line.isprintable() for text in texts for line in text.split("\n"))
    assert all(escape_name(name) in text for name in HOSTILE for text in texts[:2])


def test_markdown_escapes_markup(injection_case):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    pages = [ParsedPage(parser.render(answer.to_markdown())) for answer in injection_case.answers]
    allowed = {"p", "h2", "ul", "li", "table", "thead", "tbody", "tr", "th", "td", "strong", "code"}
    assert all(set(page.tags) <= allowed and not page.attributes for page in pages)
    assert all(escape_name(name) in page.text for name in HOSTILE for page in pages[:2])
    assert all(page.text.startswith(escape_name(name)) for name, page in zip(HOSTILE, pages[3:], strict=True))


def test_html_escapes_markup(injection_case):
    data, advice, answers = injection_case
    report = ParsedPage(html := advice.to_html(data=data))
    assert report.tags.count("script") == 1 and not {"img", "iframe"} & set(report.tags)
    assert not any(name.startswith("on") or name == "src" for name in report.attributes) and "\x1b" not in html
    assert all(escape_name(name) in report.text for name in HOSTILE)
    for answer in answers:
        assert not {"script", "img"} & set(ParsedPage(answer._repr_html_()).tags)


def test_json_csv_and_python_escape_names(injection_case):
    _, advice, _ = injection_case
    text = advice.to_json()
    assert all(line.isprintable() for line in text.split("\n"))
    assert [column["name"] for column in json.loads(text)["columns"]] == list(HOSTILE)
    rows = list(csv.reader(io.StringIO(advice.explain().to_csv())))
    assert {row[0].lstrip("'") for row in rows[1:]} == {escape_name(name).lstrip("'") for name in HOSTILE}
    assert not any(value.startswith(("=", "+", "-", "@")) for row in rows for value in row)
    constants = {node.value for node in ast.walk(ast.parse(advice.to_code())) if isinstance(node, ast.Constant)}
    assert constants >= set(HOSTILE)


@pytest.mark.slow
@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("pack", ["paper", "default"])
def test_outputs_omit_rare_categories_free_text_and_identifiers(pack, portable):
    rng, row_count = np.random.default_rng(0), 200
    X = pd.DataFrame(
        {
            "patient_id": 731_905_113 + rng.permutation(row_count) * 7,
            "email": [f"secret{index}@example.org" for index in range(row_count)],
            "remarks": [f"confidential words about case {index} and {index * index}" for index in range(row_count)],
            "town": ["Hiddenby", "Hiddenby", *rng.choice(["Commonton", "Usualwick", "Plainford"], row_count - 2)],
            "zip_code": [98_761, *rng.choice([10_115, 20_095, 50_667], row_count - 1)],
            "illness": ["Uncommonitis", *["Healthy"] * (row_count - 1)],
            "salary": [987_654.32, *rng.normal(50_000, 9000, row_count - 1)],
        }
    )
    y = np.arange(row_count) % 2
    overrides = {"*": {"interact": "polynomial"}} if portable else {"*": {"select": "anova"}}
    X_advised = X.drop(columns=["email", "remarks"]) if portable else X
    advice = prepwise.advise(X_advised, y, "linear", rules=pack, portable=portable, overrides=overrides)
    fitted = advice.pipeline().fit(X_advised, y)
    answers = [advice.explain(name, fitted=fitted, data=X_advised, depth="full") for name in (None, *X_advised)]
    answers += [advice.why_not(name, "box_cox") for name in X_advised]
    outputs = [output for answer in answers for output in (answer.to_markdown(), answer.to_json())]
    text = "".join([str(advice), advice.to_html(fitted=fitted, data=X_advised), *outputs]).lower().replace(",", "")
    for secret in ("7319", "secret", "confidential", "hiddenby", "98761", "98760", "uncommonitis", "987654"):
        assert secret not in text, text[text.find(secret) - 200 :][:300]
    assert "town=commonton" in text and "town=(withheld)" in text
    assert b"Hiddenby" not in pickle.dumps(advice) and b"secret" not in pickle.dumps(advice)


def test_mean_does_not_reveal_single_value():
    X = pd.DataFrame({"a": np.arange(40.0) ** 2, "payout": [555123.5] + [np.nan] * 39})
    assert "555123" not in prepwise.advise(X, [0, 1] * 20, "knn").to_json()
