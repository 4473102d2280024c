import io
import tracemalloc
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
import pytest

import prepwise
from prepwise.core import limits
from prepwise.errors import LimitError

PADDING = b" " * 20_000_000


@pytest.fixture(scope="module")
def fitted():
    return prepwise.AdvisedRegressor("linear").fit(pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0]}), [1.5, 2.5, 3.5, 5.5])


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 1_000_000)


def build_archive(members):
    with ZipFile(buffer := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["manifest.json", "features.json", "profile.json", "model.skops"])
def test_huge_member_is_not_decompressed(fitted, name, tmp_path):
    prepwise.save(fitted, path := tmp_path / "saved")
    with ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = build_archive({"schema.json": PADDING}) if name == "model.skops" else members[name] + PADDING
    path.write_bytes(build_archive(members))
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match=f"cannot load .* member '{name}' decompresses to 20,0"):
            prepwise.load(path)
        assert tracemalloc.get_traced_memory()[1] < len(PADDING) / 2
    finally:
        tracemalloc.stop()


def test_highly_compressible_pipeline_round_trips(fitted, tmp_path):
    notes = {"padding": " " * 5_000_000}
    prepwise.save(fitted, tmp_path / "saved", notes=notes)
    assert prepwise.load(tmp_path / "saved").notes_ == notes
