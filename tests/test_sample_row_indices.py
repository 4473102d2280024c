from prepwise.core.sampling import sample_row_indices


def test_sample_row_indices_returns_all_rows_of_small_table():
    assert sample_row_indices(4, 4, seed=0).tolist() == [0, 1, 2, 3]
    assert sample_row_indices(0, 4, seed=0).tolist() == []


def test_sample_row_indices_is_sorted_unique_and_seeded():
    sample = sample_row_indices(100, 30, seed=1).tolist()
    assert sample == sorted(set(sample))
    assert len(sample) == 30
    assert sample == sample_row_indices(100, 30, seed=1).tolist()
    assert sample != sample_row_indices(100, 30, seed=2).tolist()
