"""Guarantees for a host program: reusable profiles, thread safety, no output, and a fast import."""

import ast
import pickle
import random
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sklearn
from threadpoolctl import threadpool_info

import prepwise
from tests.messy import FAMILIES


def test_profile_json_round_trip_gives_same_advice(customers):
    profile = prepwise.Profile.from_json(prepwise.profile(*customers).to_json())
    advisor = pickle.loads(pickle.dumps(prepwise.Advisor()))
    for family in ("linear", "forest"):
        assert advisor.advise(profile, family).plan == prepwise.advise(*customers, family).plan


def test_advisor_and_profile_are_thread_safe(customers):
    profile = prepwise.profile(*customers)
    requests = [(family, {"age": {"scale": scale}}) for family in FAMILIES for scale in ("minmax", "maxabs")] * 2

    def advise_all(map_function):
        advisor = prepwise.Advisor(prepwise.load_rules().without())  # a new rule base, with nothing cached

        def advise_request(request):
            advice = advisor.advise(profile, request[0], overrides=request[1])
            return advice.plan, advice.trace

        return list(map_function(advise_request, requests))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert advise_all(pool.map) == advise_all(map)
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.filterwarnings("error::prepwise.errors.PrepwiseWarning")
def test_library_prints_nothing_and_preserves_global_state(customers, capfd):
    def use_library():
        for family in ("linear", "knn"):
            advised = prepwise.AdvisedClassifier(family).fit(*customers)
            advised.predict(customers[0])
            advised.advice_.to_code(), advised.advice_.alternatives(3), advised.advice_.search_space()

    def capture_state():
        generators = pickle.dumps((np.random.get_state(), random.getstate()))
        options = np.geterr(), np.get_printoptions(), sklearn.get_config()
        return generators, options, list(warnings.filters), threadpool_info()

    use_library()  # the first call imports libraries, which add warning filters of their own
    before = capture_state()
    use_library()
    assert capture_state() == before
    assert tuple(capfd.readouterr()) == ("", "")


def test_import_does_not_load_heavy_dependencies():
    code = "import sys, prepwise; assert not {'numpy', 'pandas', 'sklearn', 'pydantic'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_type_checking_imports_cover_public_names():
    tree = ast.parse(Path(prepwise.__file__).read_text())
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert imported >= set(prepwise.__all__)
    assert all(getattr(prepwise, name) for name in prepwise.__all__)
