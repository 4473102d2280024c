import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import prepwise
from prepwise.errors import DataError, UsageError
from prepwise.evaluator.corpus import compare_packs
from prepwise.evaluator.datasets import read_corpus
from prepwise.evaluator.models import get_corpus_models
from prepwise.evaluator.standings import compare
from prepwise.rules.loader import load_rules, load_rules_from_text


def test_read_corpus_works_without_manifest(corpus_directory):
    (corpus_directory / "notes.txt").write_text("not a table")
    summaries = [
        (dataset.name, dataset.task_kind, dataset.X.shape, dataset.total_row_count)
        for dataset in read_corpus(corpus_directory, rows=50)
    ]
    assert summaries == [("amounts", "regression", (50, 3), 120), ("classes", "binary", (50, 3), 120)]


def test_manifest_declares_targets_tasks_and_categorical_columns(tmp_path):
    table = pd.DataFrame({"y": [1, 2, 3, None] * 10, "code": [1, 2, None, 4, 5] * 8, "x": np.arange(40) / 7})
    table.to_csv(tmp_path / "one.csv", index=False)
    (tmp_path / "manifest.csv").write_text("name,task,target,categorical\none,regression,y,code\ntwo,,,\n")
    (dataset,) = read_corpus(tmp_path, names=["one"])
    assert (dataset.task, len(dataset.y), set(dataset.X["code"].dropna())) == ("regression", 30, {"1", "2", "4", "5"})
    with pytest.raises(DataError, match="'two' needs one file"):
        read_corpus(tmp_path)
    with pytest.raises(UsageError, match="did you mean 'one'"):
        read_corpus(tmp_path, names=["onee"])
    with pytest.raises(UsageError, match="no directory"):
        read_corpus(tmp_path / "absent")


def test_compare_packs_fits_only_changed_plans(corpus_directory, pack, fit_shapes):
    assert (
        compare_packs(
            pack, load_rules(pack).without("idle", "same"), corpus_directory, models=["knn"]
        ).changed_pair_count
        == 0
    )
    assert fit_shapes == []
    comparison = compare_packs("base", pack, corpus_directory, models=["knn", "linear"])
    assert (
        comparison.pair_count,
        comparison.changed_pair_count,
        comparison.win_count,
        comparison.loss_count,
        comparison.worst_loss,
    ) == (4, 2, 2, 0, 0)
    assert len(fit_shapes) == 2 * 2 * 3
    gains = comparison.pair_scores["gain"]
    assert comparison.interval == pytest.approx(stats.t.interval(0.95, 1, gains.mean(), gains.sem()))
    reverse = compare_packs(pack, "base", corpus_directory, models=["knn"])
    assert (reverse.loss_count, reverse.worst_loss) == (2, gains.max())
    assert f"Worst loss {gains.max():.2f} points: knn on" in str(reverse)
    assert json.loads(json.dumps(reverse.to_dict(), allow_nan=False))["cells"][0]["gain"] == -gains.max()


def test_corpus_scores_match_evaluate(corpus_directory, pack):
    (dataset,) = read_corpus(corpus_directory, names=["classes"])
    summary = prepwise.evaluate(
        dataset.X, dataset.y, get_corpus_models(dataset.task, "knn"), rules=pack, cv=3, search=False
    ).summary
    expected = 100 * summary.loc["knn", ["advice", "none", "textbook", "best"]].astype(float)
    options = {"models": ["knn"], "datasets": ["classes"]}
    assert compare_packs("base", pack, corpus_directory, **options).pair_scores.loc[0, "new"] == pytest.approx(
        expected["advice"]
    )
    standings = compare(corpus_directory, rules=pack, **options)
    assert standings.pair_scores[["advice", "none", "textbook", "best of 20"]].iloc[0].tolist() == pytest.approx(
        list(expected)
    )
    assert standings.summary.loc["none", ["close_to_best", "harmed"]].tolist() == [0, 1]


@pytest.mark.slow
def test_failing_rules_score_zero_and_report_error(corpus_directory):
    broken = load_rules_from_text(
        "rules: [{id: x, when: {column.role: numeric}, then: {shape: {function: {name: nope}}}}]"
    )
    comparison = compare_packs("base", broken, corpus_directory, models=["linear"])
    assert (comparison.loss_count, comparison.pair_scores["new"].tolist()) == (2, [0, 0])
    assert "With the new rules, linear on amounts failed: UsageError" in str(comparison)
    standings = compare(corpus_directory, rules=broken, models=["linear"], datasets=["amounts"], folds=2)
    assert standings.pair_scores["advice"].tolist() == [0]
    assert "unknown function 'nope'" in str(standings)


@pytest.mark.slow
def test_resume_fits_only_new_plans(corpus_directory, pack, fit_shapes, tmp_path):
    def run_comparison():
        fit_shapes.clear()
        comparison = compare_packs("base", pack, corpus_directory, models=["knn"], resume=tmp_path / "cache")
        return len(fit_shapes), comparison.gain

    count, gain = run_comparison()
    assert (count, run_comparison()) == (12, (0, gain))
    pack.write_text(pack.read_text().replace("standardize", "minmax"))
    assert run_comparison()[0] == 6
    (corpus_directory / "amounts.csv").write_text(
        (corpus_directory / "amounts.csv").read_text().replace("red", "green", 1)
    )
    assert run_comparison()[0] == 6


def test_evidence_command_writes_evidence_next_to_pack(cli, corpus_directory, pack, fit_shapes, tmp_path):
    command = "rules", "evidence", pack, corpus_directory, "--model", "knn", "--write"
    code, out, _ = cli(*command, "--output", tmp_path / "scores.csv")
    evidence = load_rules(pack).pack.evidence
    assert (code, len(fit_shapes)) == (0, 12)
    assert "idle: changes no plan" in out
    assert "guard" not in evidence
    assert (evidence["scale"].wins, evidence["scale"].datasets, evidence["same"].cells) == (2, 2, 0)
    assert evidence["scale"].gain == pytest.approx(pd.read_csv(tmp_path / "scores.csv")["gain"].mean(), abs=1e-3)
    assert cli(*command, "--rule", "guard")[0] == 0
    assert load_rules(pack).pack.evidence.keys() == {*evidence, "guard"}
    code, _, err = cli(*command, "--rule", "guard", "--rows", 50)
    assert (code, "measured by another method" in err) == (2, True)


@pytest.mark.slow
def test_compare_command_writes_scores_without_overwriting_inputs(cli, corpus_directory, tmp_path):
    (corpus_directory / "amounts.csv").rename(corpus_directory / "=1+1.csv")
    code, out, _ = cli("compare", corpus_directory, "-m", "linear", "--folds", 2, "-o", tmp_path / "scores.csv")
    assert (code, "2 (dataset, model) pairs: 2 datasets of up to 120 rows" in out) == (0, True)
    assert pd.read_csv(tmp_path / "scores.csv")["dataset"].tolist() == ["'=1+1", "classes"]
    code, _, err = cli("compare", corpus_directory, "-o", corpus_directory / "=1+1.csv")
    assert (code, "is an input" in err) == (2, True)


def test_compare_accepts_single_model_and_dataset_name(corpus_directory):
    assert compare(corpus_directory, models="knn", datasets="amounts", loss=True).pair_scores.index.tolist() == [
        ("amounts", "regression", "knn")
    ]


@pytest.fixture
def visits(tmp_path):
    """The patient id leaks the target within a patient, and the target drifts with the day."""
    rng = np.random.default_rng(0)
    patient, day, x = rng.integers(30, size=300), rng.permutation(300), rng.normal(size=300) / 100
    dates = (pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D")).strftime("%Y-%m-%d")
    y = 100 * x + rng.normal(size=30)[patient] + day / 300
    table = pd.DataFrame({"patient": patient, "day": dates, "x": x, "wide": rng.normal(size=300) * 9, "y": y})
    (tmp_path / "tables").mkdir()
    table.to_csv(tmp_path / "tables" / "visits.csv", index=False)
    (tmp_path / "manifest.csv").write_text("name,order,group\ntables/visits,day,patient\n")
    return tmp_path


def test_manifest_time_and_group_losses_match_evaluate(visits, pack):
    X = prepwise.read_table(visits / "tables" / "visits.csv")
    y, models = X.pop("y"), get_corpus_models("regression", "knn")
    options = {"time": "day", "groups": "patient", "cv": 3, "treatments": False}
    expected = 100 * prepwise.evaluate(X, y, models, **options).summary.loc["knn", "error_removed"]
    standings = compare(visits, models="knn", loss=True)
    assert "3 time-ordered and grouped folds" in standings.method
    assert standings.pair_scores.iloc[0].to_dict() == pytest.approx({"advice": expected, "plain": 0})
    assert "Points over plain" in standings.to_markdown()
    assert compare_packs("base", "default", visits, models="knn", loss=True).pair_scores["new"][0] == pytest.approx(
        expected
    )


def test_manifest_categorical_columns_apply_to_every_candidate(tmp_path):
    rng = np.random.default_rng(0)
    shop = rng.integers(40, size=800)
    pd.DataFrame({"shop": shop, "y": rng.normal(size=40)[shop]}).to_csv(tmp_path / "shops.csv", index=False)
    (tmp_path / "manifest.csv").write_text("name,categorical\nshops,shop\n")
    assert compare(tmp_path, models="linear").pair_scores[["advice", "paper rules", "plain"]].min(axis=None) > 90
