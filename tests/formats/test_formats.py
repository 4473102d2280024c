"""What users store must open in every later release. Never edit a sample: a new format adds a directory."""

import json
from pathlib import Path
from typing import Annotated

import pandas as pd
import pytest
import yaml
from jsonschema import Draft202012Validator, ValidationError
from sklearn.neighbors import KNeighborsClassifier

import prepwise
from prepwise import audit
from prepwise.core.stored import Immutable, Since, Stored
from prepwise.errors import FormatError
from prepwise.extend import PACKS
from prepwise.records import read_records
from tools.generate_schemas import build_schemas

PUBLISHED = Path(__file__).parents[2] / "docs" / "schemas"
SAMPLES = Path(__file__).parent / "samples"
LOADERS = {
    "pack.yaml": prepwise.load_rules,
    "profile.json": lambda path: prepwise.Profile.from_json(path.read_bytes()),
    "plan.json": lambda path: prepwise.Plan.from_json(path.read_bytes()),
    "record.jsonl": lambda path: [record for _, record in read_records(path)],
}


@pytest.fixture(params=sorted(path.name for path in SAMPLES.iterdir()))
def samples(request):
    return SAMPLES / request.param


def read_published_schema(name):
    return json.loads((PUBLISHED / f"{name}.schema.json").read_text(encoding="utf-8"))


def validate_file(path):
    text, validator = (
        path.read_text(encoding="utf-8"),
        Draft202012Validator(read_published_schema(path.stem if path.name in LOADERS else "pack")),
    )
    if path.suffix == ".yaml":
        validator.validate(yaml.safe_load(text.replace("1e-5", "1.0e-5")))  # PyYAML reads YAML 1.1
    else:
        for document in text.splitlines() if path.suffix == ".jsonl" else [text]:
            validator.validate(json.loads(document))


@pytest.mark.parametrize("name", ["pack", "profile", "plan", "record"])
def test_published_schemas_are_current(name):
    Draft202012Validator.check_schema(read_published_schema(name))
    assert read_published_schema(name) == build_schemas()[name], "run: python -m tools.generate_schemas docs/schemas"


@pytest.mark.parametrize("name", LOADERS)
def test_samples_match_schemas(samples, name):
    validate_file(samples / name)


@pytest.mark.parametrize("name", ["base", "paper", "default"])
def test_builtin_packs_match_schema(name):
    for path in list(PACKS[name].glob("*.yaml")) or pytest.fail("no files"):
        validate_file(path)


def test_written_files_match_schemas(customers, tmp_path):
    advice = prepwise.advise(*customers, "linear", log=tmp_path / "record.jsonl")
    (tmp_path / "plan.json").write_text(advice.plan.to_json(), encoding="utf-8")
    (tmp_path / "profile.json").write_text(advice.profile.to_json(), encoding="utf-8")
    for name in ("record.jsonl", "plan.json", "profile.json"):
        validate_file(tmp_path / name)


@pytest.mark.parametrize(
    "rule",
    [
        {"when": {"column.min": {"above": 1}}, "then": {"scale": "minmax"}},
        {"when": {"column.min": {"gt": "one"}}, "then": {"scale": "minmax"}},
        {"then": {"scaling": "minmax"}},
        {"then": {"finding": {"kind": "odd", "severity": "fatal"}}},
        {"then": {}},
    ],
)
def test_pack_schema_rejects_malformed_rule(rule):
    with pytest.raises(ValidationError):
        Draft202012Validator(read_published_schema("pack")).validate({"rules": [{"id": "mine", **rule}]})


def test_installed_schema_lists_facts_and_steps(cli):
    validator = Draft202012Validator(json.loads(cli("rules", "schema", "default")[1]))
    for path in [*PACKS["default"].glob("*.yaml"), *PACKS["base"].glob("*.yaml")]:
        validator.validate(yaml.safe_load(path.read_text(encoding="utf-8")))
    invariant = {"id": "law", "when": {"column.name": {"like": "pii_*"}}, "never": {"mixes": True, "scale": "minmax"}}
    validator.validate({"invariants": [invariant]})
    for invalid in (
        {"when": {"column.distinkt": 2}},
        {"when": {"model.family": "kNN"}},
        {"when": {"column.min": {"like": "1*"}}},
        {"then": {"scale": "dummies"}},
        {"then": {"scale": {"minmax": {"clipp": True}}}},
        {"then": {"column.min": 0}},
    ):
        assert not validator.is_valid({"rules": [{"id": "r", "then": {"scale": "minmax"}} | invalid]})


def test_stored_pack_decides_on_stored_profile(samples):
    profile = LOADERS["profile.json"](samples / "profile.json")
    columns = {
        column.name: column for column in prepwise.Advisor(samples / "pack.yaml").advise(profile, "knn").plan.columns
    }
    assert columns["city"].steps["encode"][0].params["max_levels"] == 12
    assert [step.name for step in columns["income"].steps["scale"]] == ["standardize", "minmax"]


def test_stored_plan_fits(samples):
    X = pd.read_csv(samples / "table.csv")
    y = X.pop("churned")
    pipeline = prepwise.build_pipeline(LOADERS["plan.json"](samples / "plan.json"), KNeighborsClassifier(1))
    assert pipeline.fit(X, y).score(X, y) == 1


def test_stored_log_replays(samples):
    replay = audit.diff("paper", samples / "pack.yaml", replay=samples / "record.jsonl").replay
    assert (replay.records, len(replay.changed), replay.torn_lines) == (1, 1, ())


def test_format_number_rises_only_when_later_field_is_used():
    class Part(Immutable):
        later: Annotated[str | None, Since(2)] = None

    class Document(Stored):
        parts: dict[str, tuple[Part, ...]]

    for part, expected in ((Part(), (1, {})), (Part(later="x"), (2, {"later": "x"}))):
        document = Document(parts={"a": [part]})
        assert json.loads(document.to_json()) == {"format": expected[0], "parts": {"a": [expected[1]]}}
        assert Document.from_json(document.to_json()) == document


@pytest.mark.parametrize("name", LOADERS)
def test_newer_format_raises(name, tmp_path):
    (tmp_path / name).write_text('{"format": 99, "something": "new"}\n')
    with pytest.raises(FormatError, match=r"format 99.*upgrade prepwise"):
        LOADERS[name](tmp_path / name)
