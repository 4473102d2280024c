"""The setup and results that Li & Wu (2022) report. Treatments are abbreviated as for `parse_treatment`."""

from typing import Any

from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree

# The paper names the models without hyperparameters. The ensembles and the MLP are small, since they are fitted often.
MODELS: dict[str, dict[str, Any]] = {
    "classification": {
        "linear": linear_model.LogisticRegression(),
        "tree": tree.DecisionTreeClassifier(random_state=0),
        "forest": ensemble.RandomForestClassifier(25, random_state=0),
        "svm": svm.SVC(),
        "bayes": naive_bayes.GaussianNB(),
        "knn": neighbors.KNeighborsClassifier(),
        "mlp": neural_network.MLPClassifier((16,), learning_rate_init=0.01, max_iter=50, random_state=0),
    },
    "regression": {
        "linear": linear_model.LinearRegression(),
        "tree": tree.DecisionTreeRegressor(random_state=0),
        "forest": ensemble.RandomForestRegressor(25, random_state=0),
        "svm": svm.SVR(),
        "knn": neighbors.KNeighborsRegressor(),
        "adaboost": ensemble.AdaBoostRegressor(n_estimators=20, random_state=0),
        "bagging": ensemble.BaggingRegressor(random_state=0),
    },
}

# Heart Disease has two versions. The paper's column names are those of the first.
HEART_DATASETS = ("heart_kaggle", "heart_disease")
VALIDATION_DATASETS = ("adult", "credit_approval", "cmc", "mechanical_analysis", "automobile", "chess_krk")
SENTINEL_VALUES = {"heart_kaggle": {"caa": [4], "thall": [0]}}  # §1.1
KAGGLE_COLUMN_NAMES = {"trtbps": "trestbps", "thalachh": "thalach"}

POWER_TRANSFORMS = {
    "age": "box_cox",
    "thalach": "box_cox",
    "trestbps": "reciprocal",
    "chol": "log",
    "oldpeak": "yeo_johnson",
}
SKEW_SIGNS = {"trestbps": 1, "thalach": 1, "oldpeak": 1, "chol": -1}  # §1.2
MAX_CORRELATION = 0.6  # §1.4
SELECTION_METHODS = ("anova", "chi2", "mutual_information", "copula_entropy", "dcor", "dhsic")
DROPPED_COLUMNS = ("restecg", "fbs", "trestbps")  # §2.2
MAX_RELATIVE_REGRET = 0.01  # §4.5: relative to the score of the best treatment
PAIRS_WITHOUT_REGRET = (("adult", "tree"), ("credit_approval", "forest"), ("cmc", "svm"))  # §4.5

_HEART_WINNERS = {"linear": "P", "tree": "P", "forest": "MS", "svm": "MD", "bayes": "", "knn": "PM", "mlp": "M"}
WINNERS = {
    **dict.fromkeys(HEART_DATASETS, _HEART_WINNERS),
    "abalone": {"linear": "MD", "tree": "D", "forest": "P", "svm": "D", "bayes": "P", "knn": "", "mlp": "D"},
    "auto_mpg": {
        "linear": "P",
        "tree": "PMS",
        "forest": "PS",
        "svm": "D",
        "knn": "S",
        "adaboost": "PSM",
        "bagging": "PMS",
    },
}

# Accuracies on Heart Disease, §2.2.
SVM_UNTREATED_ACCURACY = 0.7692
SVM_TREATED_ACCURACY = 0.8901
LOGISTIC_SELECTED_ACCURACY = 0.8791
