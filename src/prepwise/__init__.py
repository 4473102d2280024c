"""Advice on how to preprocess a table for a model, with the reason for each step."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from prepwise.version import __version__

__all__ = [
    "Advice",
    "AdvisedClassifier",
    "AdvisedPipeline",
    "AdvisedRegressor",
    "AdvisedTransformer",
    "Advisor",
    "Declared",
    "Frozen",
    "Plan",
    "Preprocessor",
    "PrepwiseError",
    "PrepwiseWarning",
    "Profile",
    "Related",
    "RuleBase",
    "ScaledTargetRegressor",
    "__version__",
    "advise",
    "build_pipeline",
    "dependence",
    "drift",
    "effect_curve",
    "errors",
    "evaluate",
    "extend",
    "formula",
    "freeze",
    "importances",
    "load",
    "load_rules",
    "profile",
    "read_table",
    "reasons",
    "register_function",
    "save",
    "to_onnx",
    "to_sql",
    "trusted_types",
    "with_related",
]

# Each name is imported on first use, so that the command line starts without pandas or scikit-learn.
_DEFINING_MODULES = {
    "Advice": "advice",
    "AdvisedClassifier": "estimators",
    "AdvisedPipeline": "adapters.sklearn.advised_pipeline",
    "AdvisedRegressor": "estimators",
    "AdvisedTransformer": "estimators",
    "Advisor": "advisor",
    "Declared": "core.plan",
    "Frozen": "frozen",
    "Plan": "core.plan",
    "Preprocessor": "adapters.sklearn.preprocessor",
    "PrepwiseError": "errors",
    "PrepwiseWarning": "errors",
    "Profile": "core.profile",
    "Related": "relational.related",
    "RuleBase": "rules.rulebase",
    "ScaledTargetRegressor": "adapters.sklearn.scaled_target",
    # Public, but not in `__all__`, so that `from prepwise import *` does not require XGBoost.
    "XGBClassifier": "adapters.sklearn.labelled_xgboost",
    "advise": "advisor",
    "build_pipeline": "adapters.sklearn.pipeline",
    "effect_curve": "inspection.partial_dependence",
    "drift": "monitoring.drift",
    "evaluate": "evaluator",
    "formula": "inspection.linear",
    "freeze": "frozen",
    "importances": "inspection.importance",
    "load": "persistence.archive",
    "load_rules": "rules.loader",
    "profile": "profilers.table",
    "read_table": "data.files",
    "reasons": "inspection.shapley",
    "register_function": "extend",
    "to_onnx": "adapters.onnx.model",
    "to_sql": "adapters.sql.query",
    "save": "persistence.archive",
    "trusted_types": "persistence.trusted",
    "with_related": "adapters.sklearn.related",
}

if TYPE_CHECKING:
    from prepwise import dependence, errors, extend
    from prepwise.adapters.onnx.model import to_onnx
    from prepwise.adapters.sklearn.advised_pipeline import AdvisedPipeline
    from prepwise.adapters.sklearn.labelled_xgboost import XGBClassifier as XGBClassifier
    from prepwise.adapters.sklearn.pipeline import build_pipeline
    from prepwise.adapters.sklearn.preprocessor import Preprocessor
    from prepwise.adapters.sklearn.related import with_related
    from prepwise.adapters.sklearn.scaled_target import ScaledTargetRegressor
    from prepwise.adapters.sql.query import to_sql
    from prepwise.advice import Advice
    from prepwise.advisor import Advisor, advise
    from prepwise.core.plan import Declared, Plan
    from prepwise.core.profile import Profile
    from prepwise.data.files import read_table
    from prepwise.errors import PrepwiseError, PrepwiseWarning
    from prepwise.estimators import AdvisedClassifier, AdvisedRegressor, AdvisedTransformer
    from prepwise.evaluator import evaluate
    from prepwise.extend import register_function
    from prepwise.frozen import Frozen, freeze
    from prepwise.inspection.importance import importances
    from prepwise.inspection.linear import formula
    from prepwise.inspection.partial_dependence import effect_curve
    from prepwise.inspection.shapley import reasons
    from prepwise.monitoring.drift import drift
    from prepwise.persistence.archive import load, save
    from prepwise.persistence.trusted import trusted_types
    from prepwise.profilers.table import profile
    from prepwise.relational.related import Related
    from prepwise.rules.loader import load_rules
    from prepwise.rules.rulebase import RuleBase
else:
    # Hidden from type checkers, which would otherwise accept any misspelled name.
    def __getattr__(name: str) -> Any:
        if name in _DEFINING_MODULES:
            return getattr(import_module(f"prepwise.{_DEFINING_MODULES[name]}"), name)
        if name in __all__:
            return import_module(f"prepwise.{name}")
        raise AttributeError(f"module 'prepwise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
