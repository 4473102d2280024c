import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from prepwise.validation.splits import Splitter

code_arrays = st.lists(st.integers(0, 11), min_size=10, max_size=60).map(lambda values: np.array([*range(8), *values]))


@given(code_arrays, st.integers(2, 5))
def test_folds_partition_rows_and_stratify_classes(y, fold_count):
    splits = Splitter(fold_count, repeats=2).make_outer_splits(y, stratify=True)
    for repeat in splits[:fold_count], splits[fold_count:]:
        assert sorted(np.concatenate([test for _, test in repeat])) == list(range(len(y)))
        assert np.ptp([np.bincount(y[test], minlength=12) for _, test in repeat], axis=0).max() <= 1
    assert all(sorted([*train, *test]) == list(range(len(y))) for train, test in splits)


@given(code_arrays)
def test_grouped_splits_have_disjoint_groups(groups):
    splitter = Splitter(3, groups=groups)
    for train, test in splitter.make_outer_splits(groups, stratify=False):
        assert not set(groups[train]) & set(groups[test])
        for inner_train, inner_test in (
            splitter.make_inner_splits(train, groups, stratify=False) if len(set(groups[train])) > 1 else ()
        ):
            assert not set(groups[inner_train]) & set(groups[inner_test])
            assert sorted([*inner_train, *inner_test]) == list(train)


@given(code_arrays)
def test_time_splits_hold_out_later_rows(times):
    splitter = Splitter(3, times=times)
    for train, test in splitter.make_outer_splits(times, stratify=False):
        assert times[train].max() < times[test].min()
        for inner_train, inner_test in splitter.make_inner_splits(train, times, stratify=False):
            assert times[inner_train].max() < times[inner_test].min() < times[test].min()


def test_paper_split_holds_out_91_of_303_rows():
    y = np.arange(303) % 2
    (_, first), (_, second) = Splitter(repeats=2, test_fraction=0.3).make_outer_splits(y, stratify=True)
    assert (len(first), y[first].sum()) == (91, 45)
    assert set(first) != set(second)


@given(st.integers(0, 1000), st.sampled_from([1, 4, 40]))
def test_time_and_group_splits_hold_out_later_rows_of_unseen_groups(seed, lifetime):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(40), 10)
    times = (groups + rng.integers(lifetime, size=400)) % 40
    splitter = Splitter(3, times=times, groups=groups)
    for outer in splitter.make_outer_splits(groups, stratify=False):
        for train, test in [outer, *splitter.make_inner_splits(outer[0], groups, stratify=False)]:
            assert times[train].max() < times[test].min()
            assert not set(groups[train]) & set(groups[test])
