import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import chisquare

from prepwise.data.files import delimited
from prepwise.data.files.sampling import Sampler

TABLE = pd.DataFrame({"row": range(3000), "half": np.arange(3000) / 2})
CSV = "Title\n" + TABLE.to_csv(index=False) + "Source: us\n"


def test_sample_is_identical_across_formats(read_content, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 1000)
    sample = read_content(CSV, sample=50)
    pd.testing.assert_frame_equal(sample, TABLE[TABLE["row"].isin(sample["row"])].reset_index(drop=True))
    assert (len(sample), sample.attrs["sampled_from"]) == (50, 3000)
    for content in (TABLE.set_index("row").to_parquet(row_group_size=128), TABLE.to_json(orient="records", lines=True)):
        other_sample = read_content(content, sample=50)[["row", "half"]]
        pd.testing.assert_frame_equal(other_sample, sample)
        assert other_sample.attrs == {"sampled_from": 3000}


def test_sample_depends_on_random_state(read_content):
    assert not read_content(CSV, sample=50).equals(read_content(CSV, sample=50, random_state=1))


@pytest.mark.parametrize("size", [3000, 10**9])
def test_sample_of_all_rows_omits_sampled_from(read_content, size):
    frame = read_content(CSV, sample=size)
    assert len(frame) == 3000
    assert "sampled_from" not in frame.attrs


def test_sample_is_uniform():
    batches = [pa.table({"row": rows}) for rows in np.split(np.arange(40), [2, 5, 30])]
    sampled_rows = np.concatenate([Sampler(8, seed).sample_batches(batches)["row"] for seed in range(500)])
    assert chisquare(np.bincount(sampled_rows, minlength=40)).pvalue > 0.01


def test_sampler_memory_is_bounded():
    initial_bytes, allocated_bytes = pa.total_allocated_bytes(), []

    def iter_batches():
        for _ in range(100):
            allocated_bytes.append(pa.total_allocated_bytes() - initial_bytes)
            yield pa.table({"row": pa.repeat(1.0, 10_000)})

    assert len(Sampler(100, 0).sample_batches(iter_batches())) == 100
    assert max(allocated_bytes) < 3 * 80_000
