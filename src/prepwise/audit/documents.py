"""Render audit results as documents. Long lists are truncated unless `full` is true."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from prepwise.audit.bounds import Bound, Region, format_exact_value
from prepwise.audit.schema import (
    Accuracy,
    ChangedRecord,
    CheckData,
    DecisionChange,
    DiffData,
    Difference,
    Edit,
    InvariantChange,
    PairScore,
    Problem,
    Replay,
    Witness,
)
from prepwise.core.text import format_count
from prepwise.render.document import Block, Bullets, Heading, Item, Paragraph, abbreviate_names, make_section

_MAX_DETAILED_ITEMS = 12  # a diff with more differences or edits is summarized
_MAX_LIST_ITEMS = 6
_MAX_REGION_PARTS = 2
_MAX_RECORDS = 10
_HEADING_LEVEL = 3  # the document is embedded in a pull request


def build_check_document(check: CheckData) -> list[Block]:
    problem_count = format_count(len(check.problems), "problem") if check.problems else "no problems"
    if check.unsettled:
        verdict = f"not proved sound; {problem_count} found so far."
    else:
        invariant_count = f" and {format_count(check.invariants, 'invariant')}" if check.invariants else ""
        verdict = f"{problem_count} in {format_count(check.rules, 'rule')}{invariant_count}."
    items = [*map(_render_problem, check.problems), *_render_inconclusive(check.unsettled)]
    return _make_required_section(f"Check of {check.pack}: {verdict}", items)


def build_diff_document(diff: DiffData, full: bool) -> list[Block]:
    """Render `diff` in order of importance: invariants, edits, the effects of each edit, replay and accuracy."""
    alerts = [*map(_render_invariant_change, diff.invariants), *_render_inconclusive(diff.unsettled)]
    blocks = _make_required_section(f"Diff of {diff.old} and {diff.new}: {_format_verdict(diff)}", alerts)
    blocks += _make_optional_section("Edits", _render_edits(diff.by_edit, full))
    blocks += _render_effects(diff, full)
    if diff.replay:
        blocks += _render_replay(diff.replay, full)
    if diff.accuracy:
        blocks += _render_accuracy(diff.accuracy, full)
    blocks += map(Paragraph, _iter_notes(diff))
    return blocks


def _make_required_section(title: str, items: Sequence[Item]) -> list[Block]:
    """Return a section that keeps its heading if `items` is empty."""
    return _make_optional_section(title, items) or [Heading(title, _HEADING_LEVEL)]


def _make_optional_section(title: str, items: Sequence[Item]) -> list[Block]:
    return make_section(title, Bullets(items), _HEADING_LEVEL)


def _format_verdict(diff: DiffData) -> str:
    if diff.invariants:
        return f"FAILED, on {format_count(len({change.id for change in diff.invariants}), 'invariant')}."
    if diff.differences:
        qualifier = "at least " if diff.unsettled else ""
        return f"{qualifier}{format_count(len(diff.differences), 'difference')}."
    if diff.unsettled:
        return "unknown; nothing was proved."
    if any(edit.repurposed for edit in diff.by_edit):
        return "the advice is the same, but the purpose of a rule changed, which affects the search space."
    if diff.verdict == "different":
        return "the packs are equivalent without overrides, but differ in the cases below."
    condition = ", given the same installed rules" if diff.shared_parents else ""
    return f"proved equivalent on every input{condition}."


def _iter_notes(diff: DiffData) -> Iterator[str]:
    if diff.first_version:
        yield f"The revision does not contain the pack, so {diff.new} is compared with its parent pack."
    if diff.shared_parents:
        yield (
            f"Both sides loaded the installed {' and '.join(diff.shared_parents)}, so changes from an upgrade of "
            "prepwise are not detected. Pin the inherited rules, and use --upgrade."
        )


def _append_owner(name: str, owner: str) -> str:
    return f"{name} (owner {owner})" if owner else name


def _render_problem(problem: Problem) -> Item:
    subject = _append_owner(" ".join(filter(None, (problem.kind, problem.rule))), problem.owner)
    details = [*_render_region(problem.region, full=True), *_render_witness(problem.witness)]
    return Item(f"{problem.file}:{problem.line}: {subject}: {problem.message}", details)


def _render_invariant_change(change: InvariantChange) -> Item:
    if change.kind == "broken":
        description = f"it states {change.new}, but {change.breach}"
    elif change.kind == "dropped":
        description = f"it stated {change.old}"
    elif change.new == change.old:
        description = f"it stated {change.old}, and now applies to fewer inputs"
    else:
        description = f"it stated {change.old}, and now {change.new}"
    title = f"invariant {_append_owner(change.id, change.owner)} is {change.kind}: {description}"
    return Item(title, _render_witness(change.witness))


def _format_edit_name(edit: Edit) -> str:
    if edit.subject == "rule":
        return edit.name
    if edit.subject == "threshold":
        return f"${edit.name}"
    return f"{edit.subject} {edit.name}"


def _render_edit(edit: Edit) -> Item:
    line = f"{edit.kind}: {_append_owner(_format_edit_name(edit), edit.owner)}"
    if edit.kind == "moved":
        line += f" from {edit.old} to {edit.new}"
    else:
        line += f": {' → '.join(filter(None, (edit.old, edit.new)))}"
    if edit.effects == ():
        line += "; it changes no advice"
    return Item(line)


def _render_edits(edits: Sequence[Edit], full: bool) -> list[Item]:
    """Render `edits`. Only additions and renames are ever truncated."""
    items = dict(enumerate(map(_render_edit, edits)))
    if not full and len(edits) > _MAX_DETAILED_ITEMS:
        for kind in ("added", "renamed"):
            excess_indices = [index for index, edit in enumerate(edits) if edit.kind == kind][_MAX_LIST_ITEMS:]
            if excess_indices:
                names = [_format_edit_name(edits[index]) for index in excess_indices]
                items[excess_indices[0]] = Item(f"also {kind}: {abbreviate_names(names, 2 * _MAX_DETAILED_ITEMS)}")
                for index in excess_indices[1:]:
                    del items[index]
    return list(items.values())


def _render_effects(diff: DiffData, full: bool) -> list[Block]:
    groups = {f"Effects of {_format_edit_name(edit)}": edit.effects for edit in diff.by_edit if edit.effects}
    if not full and len(groups) > _MAX_DETAILED_ITEMS:
        groups = {}
    attributed = {(effect.aspect, effect.old, effect.new) for effects in groups.values() for effect in effects}
    groups["Combined effects of the edits"] = tuple(
        effect for effect in diff.differences if (effect.aspect, effect.old, effect.new) not in attributed
    )
    is_detailed = full or sum(map(len, groups.values())) <= _MAX_DETAILED_ITEMS
    blocks = []
    for title, effects in groups.items():
        items = _render_differences(effects, full) if is_detailed else _summarize_differences(effects)
        blocks += _make_optional_section(title, items)
    if not is_detailed:
        blocks.append(Paragraph("This is a summary. --full lists every difference with its region and witness."))
    return blocks


def _render_differences(differences: Sequence[Difference], full: bool) -> list[Item]:
    """Render `differences`, with the bounds common to all regions, usually the edited condition, listed once."""
    common_bounds = []
    if len(differences) > 1 and all(difference.region.parts for difference in differences):
        parts = [part for difference in differences for part in difference.region.parts]
        common_bounds = [bound for bound in parts[0] if all(bound in part for part in parts)]
    items = []
    if common_bounds:
        items.append(Item(f"in each case below, {'; '.join(map(str, common_bounds))}"))
    for difference in differences:
        region = _remove_bounds(difference.region, common_bounds)
        details = [*_render_region(region, full, f"it was {difference.old}"), *_render_witness(difference.witness)]
        items.append(Item(_format_change(difference), details))
    return items


def _remove_bounds(region: Region, bounds: Sequence[Bound]) -> Region:
    parts = tuple(tuple(bound for bound in part if bound not in bounds) for part in region.parts)
    return Region(parts=parts, complete=region.complete)


def _render_inconclusive(reasons: Sequence[str]) -> list[Item]:
    return [Item(f"inconclusive: {reason}") for reason in reasons]


def _truncate_lines(lines: Sequence[str], full: bool, max_lines: int = _MAX_LIST_ITEMS) -> list[str]:
    if full or len(lines) <= max_lines + 1:
        return list(lines)
    return [*lines[:max_lines], f"and {len(lines) - max_lines:,} more"]


def _render_lines(lines: Sequence[str], full: bool, max_lines: int = _MAX_LIST_ITEMS) -> list[Item]:
    return [Item(line) for line in _truncate_lines(lines, full, max_lines)]


def _format_change(change: DecisionChange) -> str:
    old = f"{change.old} ({change.old_cause})" if change.old_cause else change.old
    new = f"{change.new} ({change.new_cause})" if change.new_cause else change.new
    return f"{change.aspect}: {old} → {new}"


def _render_region(region: Region | None, full: bool, assumption: str = "") -> list[Item]:
    if not region or not region.parts:
        return []
    common, alternatives = region.format_factored()
    common = "; ".join(filter(None, (assumption, common)))
    items = []
    if common:
        items.append(Item(f"where {common}"))
    elif not alternatives:
        items.append(Item("on any input"))
    if alternatives:
        title = "and one of" if common else "where one of"
        items.append(Item(title, _render_lines(alternatives, full, _MAX_REGION_PARTS)))
    if not region.complete:
        items.append(Item("and in further cases"))
    return items


def _render_witness(witness: Witness | None) -> list[Item]:
    if not witness:
        return []
    text = ", ".join(f"{name} = {format_exact_value(value)}" for name, value in witness.shown.items()) or "any column"
    other_column_count = len(witness.facts.columns) - 1
    if other_column_count:
        text += f", with {format_count(other_column_count, 'other column')}"
    return [Item(f"witness: {text}")]


def _summarize_differences(differences: Sequence[Difference]) -> list[Item]:
    items = []
    for aspect, group in groupby(differences, key=lambda difference: difference.aspect):
        lines = [_format_change(difference).removeprefix(f"{aspect}: ") for difference in group]
        items.append(Item(f"{aspect}: {format_count(len(lines), 'difference')}", _render_lines(lines, full=False)))
    return items


def _render_replay(replay: Replay, full: bool) -> list[Block]:
    items = _render_records(replay.changed, full)
    if replay.torn_lines:
        line_numbers = _truncate_lines([str(number) for number in replay.torn_lines], full)
        items.append(Item(f"Skipped as truncated: line {', '.join(line_numbers)}."))
    verdict = f"{len(replay.changed):,} of {format_count(replay.records, 'recorded decision')} would change."
    failure = f"FAILED: the old pack does not reproduce {format_count(replay.foreign, 'record')} of the log."
    return [
        *_make_required_section(f"Replay of {replay.log}: {verdict}", items),
        *_make_optional_section(failure, _render_records(replay.departed, full)),
    ]


def _render_records(records: Sequence[ChangedRecord], full: bool) -> list[Item]:
    displayed_records = records if full else records[:_MAX_RECORDS]
    items = []
    for record in displayed_records:
        lines = []
        for change in record.changes:
            columns = f", for {', '.join(_truncate_lines(change.columns, full))}" if change.columns else ""
            lines.append(_format_change(change) + columns)
        title = f"line {record.line}: {record.model}, {record.time:%Y-%m-%d %H:%M} UTC"
        items.append(Item(title, _render_lines(lines, full)))
    omitted_count = len(records) - len(displayed_records)
    if omitted_count:
        items.append(Item(f"and {omitted_count:,} more; --full lists them"))
    return items


def _render_accuracy(accuracy: Accuracy, full: bool) -> list[Block]:
    title = f"Accuracy on {accuracy.corpus}"
    pair_count = format_count(accuracy.total, "(dataset, model) pair")
    if not accuracy.changed:
        return _make_required_section(f"{title}: no plan changed in {pair_count}, so nothing was refitted.", ())
    low, high = accuracy.interval
    sample = format_count(accuracy.datasets, "dataset") if accuracy.datasets > 1 else "the folds of one dataset"
    items = [
        Item(f"wins {accuracy.wins}, losses {accuracy.losses}, worst loss {accuracy.worst_loss:.2f} points"),
        Item(f"mean gain {accuracy.gain:+.2f} points, 95% interval {low:+.2f} to {high:+.2f}, over {sample}"),
    ]
    if accuracy.max_loss is not None:
        failure_count = sum(-pair.gain > accuracy.max_loss for pair in accuracy.cells)
        outcome = f"FAILED: {format_count(failure_count, 'pair')}" if failure_count else "passed: no pair"
        items.append(Item(f"{outcome} lost more than {format_exact_value(accuracy.max_loss)} points"))
    items.append(Item("pairs, worst first", _render_lines([*map(_format_pair_score, accuracy.cells)], full)))
    items.append(Item(f"method: {accuracy.method}"))
    return _make_required_section(f"{title}: the plan changed in {accuracy.changed:,} of {pair_count}.", items)


def _format_pair_score(pair: PairScore) -> str:
    line = f"{pair.dataset}, {pair.model}: {pair.old:.2f} → {pair.new:.2f} ({pair.gain:+.2f})"
    if pair.old_error:
        line += f"; the old plan failed: {pair.old_error}"
    if pair.new_error:
        line += f"; the new plan failed: {pair.new_error}"
    return line
