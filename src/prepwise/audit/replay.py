"""Replay a decision log with two packs. This needs neither the data nor the solver."""

import os
from collections import defaultdict

from prepwise.audit.engine_results import EngineResult
from prepwise.audit.schema import ChangedRecord, ColumnsChange, Replay, to_change_fields
from prepwise.engine.compare import DecisionDelta
from prepwise.engine.decide import drop_name_hints
from prepwise.records import Record, read_records
from prepwise.rules.rulebase import RuleBase


def replay_log(old: RuleBase, new: RuleBase, log_path: str | os.PathLike[str]) -> Replay:
    """Compare `old` with the logged decisions, and `new` with `old`, on each record in `log_path`."""
    changed_records: list[ChangedRecord] = []
    unreproduced_records: list[ChangedRecord] = []
    truncated_lines = []
    record_count = 0
    for line_number, record in read_records(log_path):
        if record is None:
            truncated_lines.append(line_number)
            continue
        record_count += 1
        old_result, new_result = _replay_record(old, record), _replay_record(new, record)
        unreproduced_records += _compare_results(line_number, record, EngineResult.from_trace(record.trace), old_result)
        changed_records += _compare_results(line_number, record, old_result, new_result)
    return Replay(
        log=os.fspath(log_path),
        records=record_count,
        changed=tuple(changed_records),
        departed=tuple(unreproduced_records),
        torn_lines=tuple(truncated_lines),
    )


def _replay_record(rules: RuleBase, record: Record) -> EngineResult:
    return EngineResult.from_rules(record.request.applied_to(rules), drop_name_hints(rules, record.facts), enforce=True)


def _compare_results(line_number: int, record: Record, old: EngineResult, new: EngineResult) -> list[ChangedRecord]:
    """Return one changed record, or none if the results are equal. Columns with the same change are grouped."""
    columns_by_change: dict[DecisionDelta, list[str]] = defaultdict(list)
    for change in old.iter_changes(new, None):
        columns_by_change[change] = []
    for facts in record.facts.columns:
        column = str(facts["column.name"])
        for change in old.iter_changes(new, column):
            columns_by_change[change].append(column)
    if not columns_by_change:
        return []
    changes = tuple(
        ColumnsChange(**to_change_fields(change), columns=tuple(columns))
        for change, columns in columns_by_change.items()
    )
    model_name = str(record.facts.shared.get("model.name"))
    return [ChangedRecord(line=line_number, time=record.time, model=model_name, changes=changes)]
