"""Compute a `Recommendation` from data, or from a profile, and validated options."""

from dataclasses import replace
from typing import Any, TypeVar

from prepwise.core.facts import UNSUPERVISED
from prepwise.core.plan import SHARED_SLOTS
from prepwise.core.profile import Profile, resolve_column_name
from prepwise.data.tables import as_table
from prepwise.engine import Matcher, match_rules
from prepwise.errors import UsageError
from prepwise.profilers.leaks import add_time_facts
from prepwise.profilers.proxies import add_proxy_facts, redact_excluded_columns
from prepwise.profilers.related import profile_with_related
from prepwise.profilers.table import profile as profile_table
from prepwise.recommendation.options import AdviceOptions
from prepwise.recommendation.protected import find_protected_columns
from prepwise.recommendation.request import build_request
from prepwise.recommendation.result import Recommendation
from prepwise.records import append_record
from prepwise.rules.compiler import parse_step_chain
from prepwise.rules.request import REQUEST_PACK
from prepwise.steps.catalogue import describe_chain
from prepwise.steps.expand.monotone import MONOTONE

Result = TypeVar("Result", bound=Recommendation)


def recommend_from_data(X: Any, y: Any, model: Any, options: AdviceOptions) -> Recommendation:
    """Profile the in-memory table `X` with target `y`, and run the rules for `model`."""
    return recommend_from_profile(build_profile(X, y, model, options), model, options, result_class=Recommendation)


def build_profile(X: Any, y: Any, model: Any, options: AdviceOptions) -> Profile:
    """Profile `X` and `y` with the declarations in `options`, and measure the facts that depend on `options`."""
    if options.task == UNSUPERVISED:
        y = None
    declarations: dict[str, Any] = {
        "missing": options.missing,
        "levels": options.ordinal_categories,
        "formats": options.formats,
    }
    excluded_labels = [*options.exclude, *(label for label, role in options.roles.items() if role == "excluded")]
    if options.related:  # X gains the columns of its lookups
        profile, X = profile_with_related(X, y, options.related, options.time, excluded_labels, declarations)
    else:
        profile = profile_table(X, y, **declarations)
    if options.time is not None:
        profile = add_time_facts(profile, as_table(X), resolve_column_name(options.time, profile.columns))
    if options.rules.invariants:
        request = build_request(options, profile, model)
        excluded_labels += find_protected_columns(request.applied_to(options.rules), profile, model, request)
    if not excluded_labels:
        return profile
    excluded_names = {resolve_column_name(label, profile.columns) for label in excluded_labels}
    return add_proxy_facts(profile, as_table(X), excluded_names)


def recommend_from_profile(
    profile: Profile, model: Any, options: AdviceOptions, *, result_class: type[Result], matcher: Matcher = match_rules
) -> Result:
    """Run the rules on `profile` for `model`, check that the plan satisfies the request, and log the decision."""
    request = build_request(options, profile, model)
    excluded_names = {*request.exclude, *(name for name, role in request.roles.items() if role == "excluded")}
    profile = redact_excluded_columns(profile, excluded_names)
    result = result_class.decide(options.rules, profile, model, request, matcher)
    result = replace(result, related=options.related)
    _check_overrides_applied(result)
    _check_monotone_applied(result)
    if options.log is not None:
        append_record(
            options.log, rules=options.rules, facts=result.facts, request=request, plan=result.plan, trace=result.trace
        )
    return result


def _check_overrides_applied(recommendation: Recommendation) -> None:
    """Raise an error if an override is forbidden by a rule or has no effect, instead of silently ignoring it."""
    request = recommendation.request
    for column, chain_by_slot in request.overrides.items():
        for slot in chain_by_slot:
            _check_override_applied(recommendation, column, slot)
    for slot in request.everywhere:
        if slot in SHARED_SLOTS:
            _check_override_applied(recommendation, None, slot)


def _check_override_applied(recommendation: Recommendation, column: str | None, slot: str) -> None:
    """Check the override of `slot` for `column`, or for the table if `column` is None."""
    if column is None:
        subject, outcome = "the table", recommendation.trace.table
    else:
        subject, outcome = f"column {column!r}", recommendation.trace.by_column[column]
    decision = outcome.decisions.get(slot)
    if decision is None:
        raise UsageError(
            f"{subject} is dropped, so its {slot} entry in overrides= has no effect; declare it in roles= to keep it"
        )
    if not decision.losers:
        return
    # Overrides have the highest priority, so a forbidden override is the first rejected proposal.
    rejected = decision.losers[0]
    if not rejected.forbidden_by or recommendation.rules[rejected.rule].pack != REQUEST_PACK:
        return
    if column is not None and rejected.steps != recommendation.request.overrides[column][slot]:
        return  # only the override for all columns was rejected
    reason = recommendation.rules[rejected.forbidden_by].format_reason(recommendation.facts_of(column))
    raise UsageError(f"{subject} cannot have {slot}={describe_chain(rejected.steps)}: {reason}")


def _check_monotone_applied(recommendation: Recommendation) -> None:
    """Raise an error if an override or a user-defined rule removed the constraint of a monotone column."""
    directions = recommendation.monotone
    for column in recommendation.plan.columns:
        direction = directions.get(column.name)
        if not direction or column.dropped:
            continue
        steps = column.steps.get("expand", ())
        if steps != parse_step_chain("expand", {MONOTONE: {"direction": direction}}):
            raise UsageError(
                f"column {column.name!r} cannot be constrained to be {direction}: the rules and overrides give it "
                f"expand={describe_chain(steps)}, in place of the step {MONOTONE}"
            )
