"""`prepwise rules evidence`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prepwise.cli import options
from prepwise.cli.corpus_options import (
    Corpus,
    CorpusOptions,
    ExecutionOptions,
    Loss,
    split_names,
)
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output import print_document
from prepwise.cli.output_files import check_outputs, format_csv, write_output
from prepwise.core.text import escape_control_characters
from prepwise.errors import UsageError
from prepwise.render.document import Paragraph, make_bullets

if TYPE_CHECKING:
    from prepwise.evaluator.comparison import Comparison
    from prepwise.rules.evidence import Evidence


def measure_evidence(
    pack: Annotated[str, typer.Argument(metavar="PACK", help="A pack's name, or a path.")],
    corpus: Corpus,
    *,
    rule: Annotated[list[str] | None, typer.Option("--rule", help="Only this rule, whatever its purpose.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Store the evidence beside the pack.")] = False,
    loss: Loss = False,
    output_format: options.DocumentFormat = "text",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write every changed (dataset, model) pair as CSV.")
    ] = None,
    corpus_options: CorpusOptions,
    execution: ExecutionOptions,
) -> None:
    """Switch off each accuracy rule in turn, and measure its gain on a directory of tables."""
    import pandas as pd

    from prepwise.evaluator.corpus import measure_rule_effects
    from prepwise.evaluator.parallel import cluster
    from prepwise.rules.evidence import Evidence, get_evidence_path
    from prepwise.rules.loader import resolve_pack_path

    evidence_path = get_evidence_path(resolve_pack_path(pack))
    check_outputs([corpus], output, rules=[pack], resume=execution.resume)
    check_outputs([corpus], evidence_path if write else None)
    with cluster(execution.scheduler):
        effects = measure_rule_effects(
            pack,
            corpus,
            only=split_names(rule),
            loss=loss,
            **corpus_options.to_keywords(),
            **execution.to_keywords(),
        )
    method = next(iter(effects.values())).method
    evidence = Evidence(method=method, rules={rule_id: effect.evidence for rule_id, effect in effects.items()})
    ranked_ids = sorted(effects, key=lambda rule_id: -effects[rule_id].evidence.gain)
    lines = [f"{rule_id}: {_describe_effect(effects[rule_id])}" for rule_id in ranked_ids]
    print_document([Paragraph(method), make_bullets(lines)], output_format)
    if output:
        by_rule = pd.concat({rule_id: effect.pair_scores for rule_id, effect in effects.items()}, names=["rule"])
        write_output(output, format_csv(by_rule.reset_index("rule")))
    if write:
        write_output(
            evidence_path,
            (_merge_evidence(evidence, evidence_path) if rule and evidence_path.exists() else evidence).to_json()
            + "\n",
        )
        print(f"Wrote {escape_control_characters(evidence_path)}", file=sys.stderr)


def _describe_effect(effect: "Comparison") -> str:
    """Return a rule's gain and worst loss, and how many (dataset, model) pairs fail with it and without it."""
    text = f"{effect.evidence}; worst loss {effect.worst_loss:.2f}" if effect.evidence.cells else "changes no plan"
    for preposition, error_column in (("with", "new_error"), ("without", "old_error")):
        if failure_count := (effect.pair_scores[error_column] != "").sum():
            text += f"; {failure_count} pairs fail {preposition} it"
    return text


def _merge_evidence(evidence: "Evidence", path: Path) -> "Evidence":
    from prepwise.rules.evidence import Evidence

    stored = Evidence.from_json(path.read_bytes())
    if stored.method != evidence.method:
        raise UsageError(
            f"{path} was measured by another method ({stored.method}); match that, or measure every rule anew"
        )
    return Evidence(method=evidence.method, rules=stored.rules | evidence.rules)


def register(app: typer.Typer) -> None:
    app.command("evidence")(expand_option_groups(measure_evidence))
