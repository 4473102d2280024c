import numpy as np
import pandas as pd
import pytest

from prepwise.evaluator import Evaluation
from prepwise.evaluator.paper import findings, published, reproduce
from prepwise.evaluator.paper.verdicts import (
    FAILS,
    HOLDS,
    INCONCLUSIVE,
    Estimate,
    evaluate_majority,
    evaluate_published_accuracy,
)
from prepwise.evaluator.treatments import TREATMENT_NAMES
from prepwise.validation.metrics import Metric


def make_evaluation(get_mean, seed=0):
    """Return an evaluation of the seven classifiers whose mean accuracy is `get_mean(model, candidate)`."""
    rng = np.random.default_rng(seed)
    rows = [
        {"model": model, "fold": fold, "contender": name, "accuracy": get_mean(model, name) + rng.normal() / 1000}
        for model in published.MODELS["classification"]
        for fold in range(3)
        for name in ("advice", *TREATMENT_NAMES)
    ]
    return Evaluation(pd.DataFrame(rows).assign(seconds=0.0, error=""), (Metric("accuracy"),), "", 0.4)


def test_verdicts_follow_confidence_intervals():
    assert [Estimate(mean, 1).evaluate_positive() for mean in (2, 0.5, -0.5, -2)] == [
        HOLDS,
        INCONCLUSIVE,
        INCONCLUSIVE,
        FAILS,
    ]
    assert Estimate.from_values([5]).evaluate_positive() == INCONCLUSIVE
    assert Estimate.from_values([0, 0]).evaluate_positive() == FAILS
    assert [evaluate_majority(pd.Series([True] * n + [False] * (20 - n))) for n in (18, 11, 2)] == [
        HOLDS,
        INCONCLUSIVE,
        FAILS,
    ]
    split_points = pd.Series([78.0, 80, 82, 79, 81])
    assert [evaluate_published_accuracy("", "", value, split_points).verdict for value in (0.83, 0.9)] == [
        INCONCLUSIVE,
        FAILS,
    ]


@pytest.mark.slow
def test_claim_verdicts_follow_scores():
    def get_mean(model, name):
        return 0.6 + 0.1 * ("power" in name) + 0.1 * ("dummies" in name) + 0.05 * (name == "advice")

    results = {name: make_evaluation(get_mean, seed) for seed, name in enumerate(["abalone", "adult", "cmc"])}
    verdicts = {
        claim.published: claim.verdict
        for claim in (*findings.evaluate_general_claims(results), *findings.evaluate_validation_claims(results))
    }
    assert verdicts["Power helps naive Bayes"] == verdicts["Abalone gains by dummies"] == HOLDS
    assert verdicts["The forest does better without dummies"] == FAILS
    assert verdicts["Minmax helps KNN"] == INCONCLUSIVE
    assert verdicts["Classification does not: they add under a point"] == FAILS
    assert verdicts["Classification: the advice mostly beats no treatment"] == HOLDS
    assert verdicts["It equals the best for svm on cmc"] == FAILS
    assert not any(claim.startswith("Regression") for claim in verdicts)


def test_published_winner_holds_if_it_scores_best():
    winners = findings.compare_winners({"abalone": make_evaluation(lambda _, name: 0.5 + 0.1 * (name == "dummies"))})
    verdicts = {winner.model: winner.verdict for winner in winners}
    assert (verdicts["tree"], verdicts["forest"]) == (HOLDS, FAILS)


@pytest.mark.slow
def test_reproduce_command_accepts_any_corpus_and_lists_reductions(cli, corpus_directory, tmp_path):
    (corpus_directory / "classes.csv.gz").rename(corpus_directory / "heart_disease.csv.gz")
    code, out, _ = cli(
        "reproduce",
        corpus_directory,
        "--quick",
        "--repeats",
        2,
        "--rows",
        80,
        "-j",
        1,
        "--format",
        "markdown",
        "-o",
        tmp_path / "all.csv",
    )
    assert code == 0
    assert (
        "Reduced run: 2 splits instead of 10; no grid search of the hyperparameters; "
        "a sample of 80 rows of amounts" in out
    )
    assert "## amounts: regression" in out
    assert "| copula_entropy" in out
    assert "failed" not in out.lower()
    assert pd.read_csv(tmp_path / "all.csv").groupby("dataset")["model"].nunique().tolist() == [7, 7]


@pytest.mark.slow
def test_reproduce_runs_on_paper_datasets(corpus):
    reproduction = reproduce(corpus / "paper", quick=True, repeats=2, rows=303)
    assert len(reproduction.treatments) == 10
    assert not reproduction.to_frame()["failures"].any()
    verdicts = {claim.published: claim.verdict for claim in reproduction.claims}
    assert verdicts["All correlations between columns are under 0.6"] == HOLDS
    assert verdicts["chol is skewed to the left"] == FAILS
