"""Gives FLAML's LightGBM learner the advised features, and saves the winner: python examples/flaml_search.py"""

from tempfile import TemporaryDirectory

from customers import customers
from flaml import AutoML
from flaml.automl.model import LGBMEstimator
from sklearn.model_selection import train_test_split

import prepwise


def make_advised_learner(memory):
    """Return a FLAML learner whose trials share their preprocessing through the directory `memory`."""

    class AdvisedLightGBM(LGBMEstimator):
        def __init__(self, task="binary", **config):
            super().__init__(task, **config)
            # FLAML tunes the number of trees, so the advice for early stopping applies: native categories are kept.
            self.steps = prepwise.AdvisedTransformer(self.estimator_class(early_stopping_rounds=30), memory=memory)

        def fit(self, X, y, *arguments, **keywords):
            features = self.steps.fit_transform(X, y, keywords.get("sample_weight"))
            return super().fit(features, y, *arguments, **keywords)

        def predict(self, X, **keywords):
            return super().predict(self.steps.transform(X), **keywords)

        def predict_proba(self, X, **keywords):
            return super().predict_proba(self.steps.transform(X), **keywords)

    return AdvisedLightGBM


def run_search(X, y, **settings):
    """Return a fitted `AutoML`. `settings` are passed to its `fit`."""
    automl = AutoML()
    with TemporaryDirectory() as memory:
        automl.add_learner("advised_lgbm", make_advised_learner(memory))
        # skip_transform turns off FLAML's own preprocessing, so that the advisor sees the raw values.
        automl.fit(X, y, estimator_list=["advised_lgbm"], skip_transform=True, **settings)
    return automl


def main():
    X = customers()
    y = (X.pop("churned") == "yes").astype(int)
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    automl = run_search(X, y, task="classification", metric="log_loss", max_iter=8, n_splits=3, n_jobs=1, verbose=0)

    print("best:", automl.best_config)
    steps = [*automl.model.steps.pipeline_.steps, ("model", automl.model.estimator)]
    prepwise.save(prepwise.AdvisedPipeline(steps), "churn.prepwise")
    print(f"held-out accuracy: {prepwise.load('churn.prepwise').score(X_test, y_test):.3f}")


if __name__ == "__main__":
    main()
