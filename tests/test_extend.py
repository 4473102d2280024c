import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import MultinomialNB

import prepwise
from prepwise import extend
from prepwise.extend import Entry, Extension, Fact, Family, Measure, register
from prepwise.rules import loader

PACKAGE = Path(__file__).parents[1] / "examples" / "prepwise-hours"


@pytest.fixture(autouse=True)
def restore_registries():
    registries = (extend.FACTS, extend.CATALOGUE, extend.PACKS, extend._registered)
    snapshots = [dict(registry) for registry in registries]
    yield
    for registry, saved in zip(registries, snapshots, strict=True):
        registry.clear()
        registry.update(saved)
    loader._load_named_rules.cache_clear()


@pytest.fixture
def hours_extension(monkeypatch):
    monkeypatch.syspath_prepend(PACKAGE)
    import prepwise_hours

    register(prepwise_hours.EXTENSION)


def make_shift_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"hour": rng.integers(24, size=200), "load": rng.normal(500, 90, 200)})
    return X, np.cos(X["hour"] * np.pi / 12) + rng.normal(0, 0.05, 200)


@pytest.mark.filterwarnings("ignore::prepwise.errors.PrepwiseWarning")
def test_example_extension_adds_fact_step_family_and_pack(hours_extension):
    X, y = make_shift_data()
    profile = prepwise.Profile.from_json(prepwise.profile(X, y).to_json())
    advice = prepwise.Advisor("hours").advise(profile, "smoother")
    assert type(advice.model).__name__ == "KernelSmoother" and advice.facts_of()["model.family"] == "smoother"
    pipeline = prepwise.build_pipeline(prepwise.Plan.from_json(advice.plan.to_json()), advice.model).fit(X, y)
    assert {"hour_sin", "hour_cos", "load"} <= set(pipeline[:-1].get_feature_names_out())
    assert pipeline.score(X, y) > 0.9
    assert "hours-on-a-circle" in advice.explain("hour").to_json()
    assert "Circle(" in advice.to_code()


def test_new_step_is_guarded_in_previously_loaded_pack():
    X, y = make_shift_data()
    prepwise.load_rules("base")
    register(Extension("signed", steps=[Entry("robust", ("scale",), "", "sklearn.preprocessing:RobustScaler")]))
    with pytest.raises(prepwise.PrepwiseError, match="does not accept negative"):
        prepwise.advise(X, y > 0, MultinomialNB(), rules="base", overrides={"load": {"scale": "robust"}})


def test_measures_of_every_scope_receive_copies():
    def overwrite_with_zeros(data):
        data.iloc[:] = 0
        return len(data)

    facts = [
        Measure(Fact(f"{scope}.length", "int", ""), overwrite_with_zeros) for scope in ("column", "table", "target")
    ]
    facts += [Measure(Fact("model.alpha", "float", ""), lambda model: model.alpha)]
    register(Extension("all", facts=[*facts, Measure(Fact("table.never", "int", ""), lambda _: None)]))
    X, y = make_shift_data()
    actual_facts = prepwise.advise(X, y, Ridge(3.0)).facts_of("load")
    assert [actual_facts[measure.fact.name] for measure in facts] == [
        200,
        200,
        200,
        3.0,
    ] and "table.never" not in actual_facts
    assert X.equals(make_shift_data()[0]) and y.equals(make_shift_data()[1])


def test_class_can_join_builtin_family():
    class CustomModel:
        def fit(self, X, y): ...

    register(Extension("mine", families=[Family("knn", [CustomModel])]))
    assert prepwise.advise(*make_shift_data(), CustomModel()).facts_of()["model.family"] == "knn"
    assert type(prepwise.advise(*make_shift_data(), "knn").model).__name__ == "KNeighborsRegressor"


@pytest.mark.parametrize(("value", "message"), [("many", "finite number"), (2, "outside the range")])
def test_measured_value_outside_declared_domain_is_rejected(value, message):
    register(Extension("wrong", facts=[Measure(Fact("table.share", "float", "", low=0, high=1), lambda _: value)]))
    with pytest.raises(prepwise.PrepwiseError, match=message):
        prepwise.profile(*make_shift_data())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"steps": [Entry("minmax", ("scale",), "", "a:b")]}, "already a step called 'minmax'"),
        ({"steps": [Entry("new", ("scal",), "", "a:b")]}, "did you mean 'scale'"),
        ({"facts": [Measure(Fact("column.min", "float", ""), min)]}, "already a fact"),
        ({"facts": [Measure(Fact("size", "int", ""), len)]}, "must start with"),
        ({"packs": {"default": PACKAGE}}, "already a rule pack"),
        ({"packs": {"new": "absent.yaml"}}, "no file or directory"),
    ],
)
def test_invalid_extension_registers_nothing(fields, message):
    with pytest.raises(prepwise.PrepwiseError, match=message):
        register(Extension("bad", families=[Family("new", [])], **fields))
    assert "new" not in extend.FACTS["model.family"].choices


@pytest.fixture
def run_cli(tmp_path):
    """Install the example extension into a temporary site directory, and return a function that runs the CLI."""
    site = tmp_path / "site"
    shutil.copytree(PACKAGE / "prepwise_hours", site / "prepwise_hours")
    (info := site / "prepwise_hours-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: prepwise-hours\nVersion: 1.0\n")
    ((group, entry_points),) = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"][
        "entry-points"
    ].items()
    (info / "entry_points.txt").write_text(f"[{group}]\nhours = {entry_points['hours']}\n")
    X, y = make_shift_data()
    X.assign(y=y).to_csv(tmp_path / "shifts.csv", index=False)

    def run(command):
        command = [sys.executable, "-m", "prepwise", *command.split()]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True
        )

    return run


@pytest.mark.slow
def test_cli_explains_and_audits_installed_extension(run_cli):
    assert "column.hour_of_day" in run_cli("rules show hours-on-a-circle --rules hours").stdout
    assert "on a circle" in run_cli("explain shifts.csv -t y -m smoother --rules hours --column hour").stdout
    check = run_cli("rules check hours")
    assert check.returncode == 0, check.stdout
    difference = run_cli("rules diff default hours --format json")
    assert "column.hour_of_day" in json.dumps(json.loads(difference.stdout))


@pytest.mark.slow
def test_cli_reports_broken_extension(run_cli, tmp_path):
    (tmp_path / "site" / "prepwise_hours" / "hours.yaml").unlink()
    result = run_cli("rules list")
    assert result.returncode == 2 and "extension hours" in result.stderr and "Traceback" not in result.stderr
