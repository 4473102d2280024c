"""Tunes LightGBM with Optuna, and fits the preprocessing once for all trials: python examples/optuna_search.py"""

from tempfile import TemporaryDirectory

import optuna
from customers import customers
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import prepwise

SETTINGS = {"n_estimators": 1000, "early_stopping_rounds": 30, "n_jobs": 1, "verbose": -1}


def suggest_parameters(trial):
    return SETTINGS | {
        "learning_rate": trial.suggest_float("learning_rate", 0.03, 0.3, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 4, 128, log=True),
        "min_child_samples": trial.suggest_int("min_child_samples", 5, 100, log=True),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.3, 1),
        "reg_lambda": trial.suggest_float("reg_lambda", 0.01, 100, log=True),
    }


def main():
    X = customers()
    y = X.pop("churned")
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    X, X_valid, y, y_valid = train_test_split(X, y, random_state=0)

    def fit_trial(trial):
        estimator = prepwise.AdvisedClassifier(LGBMClassifier(**suggest_parameters(trial)), memory=memory)
        return estimator.fit(X, y, eval_set=[(X_valid, y_valid)])

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    with TemporaryDirectory() as memory:
        study.optimize(lambda trial: log_loss(y_valid, fit_trial(trial).predict_proba(X_valid)), n_trials=12)
        best = fit_trial(study.best_trial)

    print("best:", study.best_params)
    print(f"held-out accuracy: {best.score(X_test, y_test):.3f}")


if __name__ == "__main__":
    main()
