import pytest

import prepwise


@pytest.fixture
def advice(customers):
    return prepwise.advise(*customers, "knn", rules="paper")


@pytest.fixture(autouse=True)
def unset_terminal_width(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
