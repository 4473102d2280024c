"""Assembly of the engine's input from a profile, a model and a request."""

from typing import Any

from prepwise.core.facts import Facts
from prepwise.core.profile import Profile
from prepwise.engine import run_forward_chaining
from prepwise.engine.decide import drop_name_hints
from prepwise.profilers.model import compute_model_facts
from prepwise.profilers.model_family import make_default_model
from prepwise.recommendation.related_names import pin_name_hints
from prepwise.rules.request import Request
from prepwise.rules.rulebase import RuleBase


def resolve_model(rules: RuleBase, profile: Profile, model: Any, request: Request) -> Any:
    """Return `model`, or for a family name its estimator. That depends on the task, which `rules` infer."""
    if not isinstance(model, str):
        return model
    task = run_forward_chaining(rules, Facts(shared=profile.table | request.facts)).table.shared.get("task.kind")
    return make_default_model(model, str(task), request.random_state, portable=request.portable)


def collect_facts(rules: RuleBase, profile: Profile, estimator: Any, request: Request) -> Facts:
    """Return the facts that `rules` are run on."""
    shared = profile.table | request.facts | compute_model_facts(estimator)
    columns = tuple(
        {"column.name": name, **column_facts, **request.get_column_facts(name)}
        for name, column_facts in profile.columns.items()
    )
    facts = drop_name_hints(rules, Facts.model_construct(shared=shared, columns=columns, blank=profile.blank))
    return pin_name_hints(facts, profile)
