"""`prepwise demo`"""

import typer

from prepwise.cli import options


def run_demo(model: options.Model = "knn", rules: options.Rules = "default") -> None:
    """Advise on scikit-learn's wine table, and score the advice beside no treatment."""
    from sklearn.datasets import load_wine
    from sklearn.model_selection import StratifiedKFold

    from prepwise.advisor import advise

    X, y = load_wine(return_X_y=True, as_frame=True)
    print(advise(X, y, model, rules=rules))
    correct_counts = {"untreated": 0.0, "advised": 0.0}
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        advice = advise(X.iloc[train], y.iloc[train], model, rules=rules)
        for name, estimator in (("advised", advice.pipeline()), ("untreated", advice.model)):
            correct_counts[name] += estimator.fit(X.iloc[train], y.iloc[train]).score(X.iloc[test], y.iloc[test]) * len(
                test
            )
    print("\nAccuracy over five folds, with the advice taken on each fold's training rows:")
    for name, correct_count in correct_counts.items():
        print(f"  {name:<10} {correct_count / len(y):.3f}")


def register(app: typer.Typer) -> None:
    app.command("demo")(run_demo)
