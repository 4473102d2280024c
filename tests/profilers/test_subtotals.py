import numpy as np
import pandas as pd
import pytest

import prepwise

SALES = np.random.default_rng(0).integers(10, 99, (6, 5))


def build_report(label, *, totals_first=False, aggregate=np.sum):
    rows = []
    for region, sales in zip("ABCDEF", SALES, strict=True):
        details = [(f"shop {index}", value) for index, value in enumerate(sales)]
        total = [(label.format(region), aggregate(sales))]
        rows += total + details if totals_first else details + total
    return pd.DataFrame(rows, columns=["shop", "sales"]).assign(staff=np.arange(36) % 7)


def list_subtotal_findings(report):
    advice = prepwise.advise(report.drop(columns="sales"), report["sales"], "linear", task="regression")
    return [str(finding) for finding in advice.findings if finding.kind == "subtotal"]


@pytest.mark.parametrize(
    "report",
    [
        build_report("Total"),
        build_report("{} Total")[:-1],
        build_report("Total for {}", totals_first=True)[:-2],
        build_report("Total").sample(frac=1, random_state=0),
        build_report("Subtotal").sample(frac=0.8, random_state=0),
    ],
    ids=["below", "without the last", "above", "shuffled", "sampled"],
)
def test_subtotal_rows_get_finding(report):
    (message,) = list_subtotal_findings(report)
    assert "'shop'" in message
    assert f"{report['shop'].str.contains('otal').sum()} row(s)" in message


def test_category_named_total_gets_no_finding():
    assert list_subtotal_findings(build_report("Total", aggregate=np.max)) == []
