"""Generation of a Python script from a recommendation, with the rules' reasons as comments."""

from collections.abc import Sequence

from prepwise.adapters.script.formatting import INDENT, format_comments
from prepwise.adapters.script.source import SourceWriter, UnwritableError, Variable, get_unannotated_source
from prepwise.adapters.sklearn import portable_parts
from prepwise.adapters.sklearn.call_tree import SlotNode
from prepwise.adapters.sklearn.pipeline import build_call_tree
from prepwise.adapters.sklearn.portable_losses import find_portability_losses
from prepwise.core.privacy import redact_facts
from prepwise.errors import format_name_list
from prepwise.recommendation import Recommendation
from prepwise.version import __version__

_MAX_REASONS_PER_STEP = 8  # a reason contains measured values, so each column of a step may have a different one
_DOCSTRING = '"""Return the unfitted pipeline: the advised steps, then the model."""'


def generate_script(recommendation: Recommendation) -> str:
    """Return a script that defines `build_pipeline()`. A model that cannot be written as source is its argument."""
    commenter = _DecisionCommenter(recommendation)
    writer = SourceWriter(portable_parts, commenter.get_comments, reserved_names=("model", "build_pipeline"))
    try:
        # A separate writer tries first, so that a failure leaves no unused imports in the script.
        SourceWriter(portable_parts, commenter.get_comments).to_expression(recommendation.model)
    except UnwritableError as error:
        parameters = "model"
        comment = f"Pass the model as an argument: it contains {error}, which cannot be written as source."
        body = format_comments([comment], INDENT)
    else:
        parameters = ""
        body = writer.to_expression(recommendation.model).with_prefix("model = ").format_lines(INDENT)

    call_tree = build_call_tree(recommendation.plan, recommendation.model, placeholder=Variable("model"))
    return_statement = writer.to_expression(call_tree).with_prefix("return ")
    for statement in (*writer.assignments, return_statement):
        body += statement.format_lines(INDENT)
    main_function = "\n".join([f"def build_pipeline({parameters}):", INDENT + _DOCSTRING, *body])
    preamble = "\n".join([*format_comments(_build_header(recommendation)), "", *writer.format_imports()])
    helper_functions = map(get_unannotated_source, writer.inlined_functions.values())
    return "\n\n\n".join([preamble, main_function, *helper_functions]) + "\n"


class _DecisionCommenter:
    """Provides the reasons for each decision once, for the first of its steps."""

    def __init__(self, recommendation: Recommendation) -> None:
        self._recommendation = recommendation
        self._commented_decisions: set[tuple[str, ...]] = set()

    def get_comments(self, node: SlotNode) -> list[str]:
        key = (node.slot, *node.columns[:1])
        if key in self._commented_decisions:
            return []
        self._commented_decisions.add(key)
        if node.columns:
            return _list_column_reasons(self._recommendation, node.slot, node.columns)
        decision = self._recommendation.trace.table.decisions.get(node.slot)
        if not decision or not decision.rule or not decision.steps:
            return []
        return [_format_reason(self._recommendation, decision.rule)]


def _build_header(recommendation: Recommendation) -> list[str]:
    plan = recommendation.plan
    requirements = "scikit-learn, pandas and numpy" if plan.portable else "prepwise"
    model_name = recommendation.facts.shared["model.name"]
    # The first two lines contain no user text, because Python would read `coding: x` there as the file's encoding.
    lines = [
        f"Written by prepwise {__version__}. It needs {requirements}.",
        "",
        f"For {model_name} ({plan.task}), by the rule pack {recommendation.pack.name!r}.",
        f"Pack hash: {recommendation.pack.content_hash}",
    ]
    if plan.relations:
        names = ", ".join(repr(relation.name) for relation in plan.relations)
        lines.append(f"Before fitting, supply the related tables {names} with prepwise.with_related.")
    dropped_columns = [column.name for column in plan.columns if column.dropped]
    sections = {
        "Dropped columns:": _list_column_reasons(recommendation, "parse", dropped_columns),
        "Findings:": [str(finding) for finding in recommendation.trace.findings if finding.severity != "note"],
        "Changed for portability:": [str(loss) for loss in find_portability_losses(recommendation)],
    }
    for title, items in sections.items():
        if items:
            lines += ["", title, *(f"- {item}" for item in items)]
    return lines


def _list_column_reasons(recommendation: Recommendation, slot: str, columns: Sequence[str]) -> list[str]:
    """Return one line for each distinct reason for the decisions on `slot`, with the `columns` that it applies to."""
    columns_by_reason: dict[str, list[str]] = {}
    for name in columns:
        decision = recommendation.trace.by_column[name].decisions.get(slot)
        if decision and decision.rule:
            columns_by_reason.setdefault(_format_reason(recommendation, decision.rule, name), []).append(name)
    reasons = list(columns_by_reason.items())
    lines = [f"{format_name_list(names, 3)}: {reason}" for reason, names in reasons[:_MAX_REASONS_PER_STEP]]
    omitted_count = sum(len(names) for _, names in reasons[_MAX_REASONS_PER_STEP:])
    if omitted_count:
        lines.append(f"And {omitted_count:,} more columns, for similar reasons.")
    return lines


def _format_reason(recommendation: Recommendation, rule_id: str, column: str | None = None) -> str:
    facts = redact_facts(recommendation.facts_of(column))
    return f"{recommendation.rules[rule_id].format_reason(facts)} [{rule_id}]"
