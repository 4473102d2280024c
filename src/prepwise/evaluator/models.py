"""The model of each family in a run over a corpus: small enough to fit quickly, and the same for every candidate."""

from collections.abc import Iterable
from typing import Any

from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree

from prepwise.errors import UsageError, format_unknown_name
from prepwise.profilers.model_family import BOOSTER_NAMES, make_default_model

_MLP_PARAMS: dict[str, Any] = {
    "hidden_layer_sizes": (32,),
    "learning_rate_init": 0.005,
    "max_iter": 60,
    "random_state": 0,
}
_CLASSIFIERS = {
    "linear": linear_model.LogisticRegression(max_iter=300),
    "svm": svm.SVC(),
    "knn": neighbors.KNeighborsClassifier(10),
    "bayes": naive_bayes.GaussianNB(),
    "mlp": neural_network.MLPClassifier(**_MLP_PARAMS),
    "tree": tree.DecisionTreeClassifier(min_samples_leaf=5, random_state=0),
    "forest": ensemble.RandomForestClassifier(50, random_state=0),
    "boosting": ensemble.HistGradientBoostingClassifier(max_iter=50, random_state=0),
}
_REGRESSORS = {
    "linear": linear_model.Ridge(),
    "svm": svm.SVR(),
    "knn": neighbors.KNeighborsRegressor(10),
    "mlp": neural_network.MLPRegressor(**_MLP_PARAMS),
    "tree": tree.DecisionTreeRegressor(min_samples_leaf=5, random_state=0),
    "forest": ensemble.RandomForestRegressor(50, max_features=0.5, random_state=0),
    "boosting": ensemble.HistGradientBoostingRegressor(max_iter=50, random_state=0),
}
FAMILIES = tuple(_CLASSIFIERS)

# Further models, which run only if they are requested by name.
_CLASSIFIERS |= {
    "linear_svm": svm.LinearSVC(random_state=0),
    "discriminant": discriminant_analysis.LinearDiscriminantAnalysis(),
    "adaboost": ensemble.AdaBoostClassifier(random_state=0),
    "bagging": ensemble.BaggingClassifier(random_state=0),
}
_REGRESSORS |= {
    "lasso": linear_model.LassoCV(alphas=20, cv=3),
    "linear_svm": svm.LinearSVR(random_state=0),
    "adaboost": ensemble.AdaBoostRegressor(random_state=0),
    "bagging": ensemble.BaggingRegressor(random_state=0),
}


def get_corpus_models(task: str, names: Iterable[str] | None = None) -> dict[str, Any]:
    """Return the models in `names` that support `task`; by default, one per family. Clone a model before fitting it."""
    requested_names = [names] if isinstance(names, str) else list(names or FAMILIES)
    valid_names = dict.fromkeys([*_CLASSIFIERS, *_REGRESSORS, *BOOSTER_NAMES])
    for name in requested_names:
        if name not in valid_names:
            raise UsageError(format_unknown_name("model", name, valid_names))
    models = _REGRESSORS if task == "regression" else _CLASSIFIERS
    models = models | {name: make_default_model(name, task) for name in requested_names if name in BOOSTER_NAMES}
    return {name: models[name] for name in requested_names if name in models}
