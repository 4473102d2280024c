"""Browser tests of the HTML report."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import prepwise
from tests.injection_strings import HOSTILE, hostile_table

pytestmark = pytest.mark.slow
CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS.split())


@pytest.fixture
def open_report(browser, tmp_path):
    """Yield a function that opens a report. On teardown, assert that the page logged and fetched nothing."""
    file, unexpected_events = tmp_path / "report.html", []

    def open_page(X, y, html=None, **options):
        file.write_text(html or prepwise.advise(X, y, "knn", rules="paper").to_html(data=(X, y)), encoding="utf-8")
        page = browser.new_context(offline=True, **options).new_page()
        page.on("console", lambda message: unexpected_events.append(message.text))
        page.on("pageerror", unexpected_events.append)
        page.on(
            "request",
            lambda request: request.url.startswith(tmp_path.as_uri()) or unexpected_events.append(request.url),
        )
        page.goto(file.as_uri())
        return page

    yield open_page
    assert unexpected_events == []


def get_visible_columns(page):
    return page.locator(".column:visible .column-name b").all_text_contents()


def test_search_and_filters_select_columns(open_report, customers):
    page = open_report(*customers)
    assert get_visible_columns(page) == list(customers[0])
    page.fill("#search", "INCO")
    assert get_visible_columns(page) == ["income"] and page.text_content("#count") == "1 of 9"
    page.fill("#search", "unordered-dummies")
    assert get_visible_columns(page) == ["plan", "city"]
    page.fill("#search", "variance-standardize")  # a rule whose proposals were all rejected
    assert "income" in get_visible_columns(page) and "plan" not in get_visible_columns(page)
    page.fill("#search", "one-hot")
    assert get_visible_columns(page) == ["plan", "city"]
    page.fill("#search", "no such thing")
    assert page.is_visible("#no-match")
    page.fill("#search", "")
    page.select_option("#role", "datetime")
    assert get_visible_columns(page) == ["signed_up"]
    page.select_option("#role", "")
    page.select_option("#step", "power")
    assert get_visible_columns(page) == ["income"]
    page.select_option("#step", "")
    page.check("#flagged")
    assert "customer_id" in get_visible_columns(page) and "city" not in get_visible_columns(page)


def test_search_ranks_exact_name_first_and_scrolls_to_it(open_report):
    names = [*(f"mileage_{index}" for index in range(30)), "age"]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 31)), columns=names)
    page = open_report(X, np.arange(60) % 2, viewport={"width": 1000, "height": 500})
    page.keyboard.press("/")
    page.keyboard.type("Age")
    box = page.locator(".column:visible").first.bounding_box()
    assert get_visible_columns(page)[0] == "age" and 0 < box["y"] < 250
    page.click("#clear")
    assert get_visible_columns(page) == names


def test_buttons_clear_filters_and_toggle_rows(open_report, customers):
    page = open_report(*customers)
    page.fill("#search", "e")
    page.select_option("#role", "numeric")
    page.check("#flagged")
    page.click("#clear")
    assert get_visible_columns(page) == list(customers[0]) and not page.is_checked("#flagged")
    for expected_count in (9, 0):
        page.click("#open")
        assert page.locator(".column[open]").count() == expected_count


def test_back_navigation_reapplies_filters(open_report, customers, tmp_path):
    (other := tmp_path / "other.html").write_text("<p>elsewhere")
    page = open_report(*customers)
    page.select_option("#step", "drop")
    page.goto(other.as_uri())
    page.go_back()
    page.wait_for_selector("#count:has-text('1 of 9')", timeout=5000)
    assert page.input_value("#step") == "drop" and get_visible_columns(page) == ["customer_id"]


def test_collapsed_row_shows_override_to_none(open_report, customers):
    advice = prepwise.advise(*customers, "knn", rules="paper", overrides={"age": {"scale": "none"}})
    row = open_report(*customers, html=advice.to_html()).locator(".column summary", has_text="no scaling")
    assert row.locator(".column-name b").all_text_contents() == ["age"] and "You asked for it." in row.inner_text()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler's pdftotext and pdftoppm")
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_pdf_is_complete_and_uses_light_theme(open_report, customers, tmp_path, paper):
    page = open_report(*customers)
    page.click("#theme")
    page.pdf(path=(pdf := tmp_path / "report.pdf"), format=paper)
    text = " ".join(subprocess.check_output(["pdftotext", pdf, "-"], text=True).split())
    assert text.count("MEASURED") == 9 and "was outranked by knn-minmax" in text
    rules = text.partition("Accepted and rejected proposals")[2].partition("def build_pipeline")[0]
    assert "SOURCE AND EVIDENCE" in rules and "the threshold is ours" in rules
    image = subprocess.check_output(["pdftoppm", "-gray", "-r", "100", "-l", "1", pdf])
    pixels = np.frombuffer(image.split(b"\n", 3)[3], np.uint8)
    assert np.mean(pixels < 64) > 0.005 and np.median(pixels) == 255


@pytest.mark.parametrize("kind", ["report", "what if", "evaluation"])
def test_pages_fit_narrow_viewport(open_report, advice, customers, kind):
    renderers = {
        "report": lambda: advice.to_html(fitted=advice.pipeline().fit(*customers), data=customers),
        "what if": lambda: advice.what_if("linear", rules="default").to_html(),
        "evaluation": lambda: prepwise.evaluate(*customers, ["knn"], cv=2, treatments=False).to_html(),
    }
    page = open_report(*customers, html=renderers[kind](), viewport={"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320 and page.is_visible("nav")
    boxes = [element.bounding_box() for element in page.locator("nav a, .document td, .stacked td").all()]
    assert boxes and all(box["x"] >= 0 and box["x"] + box["width"] <= 320 for box in boxes)


def test_keyboard_navigation_opens_column(open_report, customers):
    page = open_report(*customers)
    page.keyboard.press("/")
    page.keyboard.type("income")
    for key in ("Enter", *["Tab"] * 6, "Enter"):
        page.keyboard.press(key)
    assert "z-score (standardize) was outranked by knn-minmax" in page.inner_text(".column[open]")


def test_plot_labels_match_column_range(open_report, customers):
    page, dates = open_report(*customers), pd.to_datetime(customers[0]["signed_up"])
    labels = page.locator(".column", has_text="signed_up").locator(".before small span").all_text_contents()
    assert [label[:4] for label in labels] == [str(dates.min().year), str(dates.max().year)]
    after = page.locator(".column", has_text="monthly_fee").locator(".after small span")
    assert after.all_text_contents() == ["0", "1"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_theme_follows_system_and_toggles(open_report, customers, scheme):
    page = open_report(*customers, color_scheme=scheme)
    is_dark = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128"
    assert page.evaluate(is_dark) == (scheme == "dark")
    page.click("#theme")
    assert page.evaluate(is_dark) != (scheme == "dark")


def test_injected_markup_is_inert_and_fits_narrow_viewport(open_report):
    page = open_report(*hostile_table(), viewport={"width": 360, "height": 740})
    for summary in page.locator(".column summary").all():
        summary.click()
    assert get_visible_columns(page)[:2] == list(HOSTILE[:2]) and page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_500_columns_are_paginated(open_report):
    X = pd.DataFrame(np.random.default_rng(0).lognormal(size=(100, 500))).add_prefix("sensor_")
    page = open_report(X, np.arange(100) % 2)
    assert len(get_visible_columns(page)) == 50
    page.fill("#search", "sensor_499")
    assert get_visible_columns(page) == ["sensor_499"]
    page.fill("#search", "")
    page.click("#more")
    assert len(get_visible_columns(page)) == 500


def test_report_is_complete_without_javascript(open_report, customers):
    page = open_report(*customers, java_script_enabled=False)
    assert len(get_visible_columns(page)) == 9 and not page.is_visible("#filters")
    assert "def build_pipeline" in page.inner_text("#code")
