"""`prepwise.drift`: measure how new rows differ from the training rows, and run rules on the measurements."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

from prepwise.adapters.sklearn.advised_pipeline import InsideTheModel
from prepwise.adapters.sklearn.unwrapping import split_steps_and_model
from prepwise.core.facts import Facts, Value
from prepwise.core.sampling import sample_row_indices
from prepwise.core.stored import Immutable
from prepwise.core.text import format_count
from prepwise.core.trace import Finding
from prepwise.data.tables import Table as DataTable
from prepwise.data.tables import as_table
from prepwise.data.tables.lazy import is_lazy, sample_lazy_frame
from prepwise.data.tables.matching import match_training_columns
from prepwise.data.tables.rows import take_rows
from prepwise.engine import decide
from prepwise.errors import DataError, PrepwiseWarning, UsageError
from prepwise.monitoring.comparison import BinFrequency, ColumnComparison, compare_columns
from prepwise.monitoring.importance import estimate_importances
from prepwise.ops.frozen import Frozen
from prepwise.ops.graph import take_block_rows
from prepwise.ops.ngrams import ReadNgrams
from prepwise.profilers.training import iter_column_blocks
from prepwise.render.display import Answer
from prepwise.render.document import (
    Block,
    Heading,
    Line,
    Paragraph,
    Span,
    Table,
    make_bullets,
    make_muted_span,
    make_section,
)
from prepwise.rules.loader import RulesLike, load_rules

MAX_ROWS = 100_000  # beyond this, the size of the training profile limits the precision
_MAX_IMPORTANCE_COLUMNS = 50
_MAX_IMPORTANCE_ROWS = 200
_MAX_DISPLAYED_COLUMNS = 30


class ColumnDrift(Immutable):
    """The drift measurements of one column."""

    name: str
    typical: tuple[str, str]  # the median or most frequent category, of the training and of the new rows
    facts: dict[str, Value]
    bins: tuple[BinFrequency, ...] = ()  # both distributions, for a column with a finding


class Drift(Answer):
    """A sequence of drift findings, ordered by severity and then by the impact of the column's change.

    `columns` holds the facts of every column that the pipeline reads. `passed` is true if there is no warning.
    """

    newest_format: ClassVar[int] = 1
    kind: Literal["drift"] = "drift"
    pack: str
    training_rows: int
    rows: int
    passed: bool
    weighted: bool = False  # whether the training rows were counted by their sample weights
    findings: tuple[Finding, ...]
    columns: tuple[ColumnDrift, ...]

    def __iter__(self) -> Iterator[Finding]:  # type: ignore[override]
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, index: int) -> Finding:
        return self.findings[index]

    def to_blocks(self) -> list[Block]:
        warning_findings = [finding for finding in self.findings if finding.severity != "note"]
        note_findings = [finding for finding in self.findings if finding.severity == "note"]
        drifted_count = len({finding.column for finding in warning_findings})
        sizes = f"{format_count(self.rows, 'new row')} against {format_count(self.training_rows, 'training row')}"
        verdict = "no drift"
        if drifted_count:
            verdict = f"{drifted_count:,} of {format_count(len(self.columns), 'column')} drifted"
        flagged_names = {finding.column for finding in self.findings}
        flagged_columns = [column for column in self.columns if column.name in flagged_names]
        column_blocks = [
            block for column in flagged_columns[:_MAX_DISPLAYED_COLUMNS] for block in _format_column(column)
        ]
        omitted_count = len(flagged_columns) - _MAX_DISPLAYED_COLUMNS
        if omitted_count > 0:
            column_blocks.append(Paragraph(f"{format_count(omitted_count, 'more column')} not shown; see the JSON."))
        reference = (
            " They are compared with the weighted training rows, which they match better." if self.weighted else ""
        )
        return [
            Heading("Drift", 1),
            Paragraph(f"{sizes}: {verdict}.{reference}"),
            *make_section("Warnings", make_bullets(map(_format_finding, warning_findings))),
            *make_section("Notes", make_bullets(map(_format_finding, note_findings))),
            *column_blocks,
        ]


def _format_finding(finding: Finding) -> Line:
    prefix: list[str | Span] = [] if finding.column is None else [Span(finding.column, "name"), ": "]
    return [*prefix, finding.message, make_muted_span(f" ({finding.rule})")]


def _format_column(column: ColumnDrift) -> list[Block]:
    """Return a table of the column's distribution in the training rows and in the new rows."""
    importance = column.facts.get("column.drift_importance")
    title = column.name if importance is None else f"{column.name} ({importance:.0%} of the importance)"
    rows: list[list[Line]] = [_format_frequencies(bin_.label, bin_.before, bin_.after) for bin_ in column.bins]
    missing_fractions = [float(column.facts[f"column.drift_gaps_{side}"]) for side in ("before", "after")]
    if any(missing_fractions):
        rows.append(_format_frequencies("(missing, of all rows)", *missing_fractions))
    return make_section(title, Table(["values", "training", "new", "change in points"], rows))


def _format_frequencies(label: str, before: float, after: float) -> list[Line]:
    return [label, f"{before:.1%}", f"{after:.1%}", f"{100 * (after - before):+.1f}"]


def drift(fitted: Any, X_new: Any, *, rules: RulesLike = "drift", random_state: int = 0) -> Drift:
    """Report how new rows differ from the training rows in missing values, ranges, categories and distributions.

    Parameters
    ----------
    fitted : a fitted pipeline, preprocessor or Advised* estimator, a search over one, or the result of `load`.
    X_new : any table that `predict` accepts. If it has more than 100,000 rows, a random sample is compared.
    rules : the rule pack that turns the measured changes into findings. A custom pack can extend `drift`.
    random_state : the seed for sampling.

    >>> import pandas as pd, prepwise
    >>> X = pd.DataFrame({"metres": [1.5 + index % 47 / 100 for index in range(200)]})
    >>> fitted = prepwise.AdvisedClassifier("linear").fit(X, [0, 1] * 100)
    >>> prepwise.drift(fitted, X).passed
    True
    >>> print(prepwise.drift(fitted, X * 100)[0])
    column 'metres': 100% of its numbers lie outside the training range. Has its unit changed?
    """
    pack = load_rules(rules)
    preprocessor, model = split_steps_and_model(fitted)
    if not any(name.startswith("column.drift_") for name in pack.facts_read):
        raise UsageError(
            f"rules={pack.name!r} has no rule that reads a column.drift_* fact; expected a pack with `extends: drift`"
        )
    frozen, profile = preprocessor.frozen_, preprocessor.profile_
    X_new, table = _sample_new_rows(X_new, random_state)
    table = frozen.join_related(table)

    # Free text is compared by length, so its n-grams are computed only for the sample that estimates importances.
    with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):  # the findings cover these warnings
        parsed_blocks, _ = frozen.read_blocks(table, skip=_get_ngram_readers(frozen))
    reader_outputs = ((reader, parsed_blocks.get(index)) for index, reader in frozen.readers.items())
    column_blocks = list(iter_column_blocks(reader_outputs, table, set(profile.texts)))

    def list_facts(comparisons: Sequence[ColumnComparison]) -> tuple[dict[str, Value], ...]:
        return tuple(
            comparison.to_facts(len(comparisons)) | {"column.is_time": comparison.name == preprocessor.time}
            for comparison in comparisons
        )

    def find_drift(comparisons: Sequence[ColumnComparison]) -> tuple[Finding, ...]:
        return decide(pack, Facts(shared={"table.rows": table.row_count}, columns=list_facts(comparisons))).findings

    def count_warnings(comparisons: Sequence[ColumnComparison]) -> int:
        return sum(finding.severity != "note" for finding in find_drift(comparisons))

    # Weights may undo a resampling of the training rows, or only express importance, so either form may be expected.
    comparisons = list(compare_columns(profile, column_blocks, table))
    is_weighted = False
    if profile.weighted is not None:
        weighted_comparisons = list(compare_columns(profile.weighted, column_blocks, table))
        is_weighted = count_warnings(weighted_comparisons) < count_warnings(comparisons)
        comparisons = weighted_comparisons if is_weighted else comparisons
    comparisons.sort(key=lambda comparison: -comparison.effect_size)

    has_sparse_input = any(block.kind == "signs" for block in column_blocks)
    if model is not None and not isinstance(preprocessor, InsideTheModel) and not has_sparse_input:
        sampled_blocks = _sample_parsed_blocks(frozen, X_new, table.row_count, parsed_blocks, random_state)
        importances = estimate_importances(
            comparisons[:_MAX_IMPORTANCE_COLUMNS], column_blocks, preprocessor, model, sampled_blocks, random_state
        )
        for comparison in comparisons:
            if comparison.name in importances:
                comparison.facts["importance"] = importances[comparison.name]
        comparisons.sort(key=lambda comparison: -comparison.effect_size * importances.get(comparison.name, 0))

    column_facts = list_facts(comparisons)
    findings = find_drift(comparisons)
    flagged_names = {finding.column for finding in findings}
    column_ranks = {comparison.name: rank for rank, comparison in enumerate(comparisons)}

    def get_sort_key(finding: Finding) -> tuple[bool, int]:
        return finding.severity == "note", column_ranks.get(finding.column or "", -1)

    return Drift(
        pack=pack.name,
        training_rows=profile.rows,
        rows=table.row_count,
        passed=all(finding.severity == "note" for finding in findings),
        weighted=is_weighted,
        findings=tuple(sorted(findings, key=get_sort_key)),
        columns=tuple(
            ColumnDrift(
                name=comparison.name,
                typical=comparison.typical_values,
                facts=facts,
                bins=tuple(comparison.list_bins()) if comparison.name in flagged_names else (),
            )
            for comparison, facts in zip(comparisons, column_facts, strict=True)
        ),
    )


def _sample_new_rows(X_new: Any, random_state: int) -> tuple[Any, DataTable]:
    """Return at most `MAX_ROWS` rows of `X_new`, in their original type and as a table."""
    if is_lazy(X_new):
        X_new = sample_lazy_frame(X_new, lambda _: MAX_ROWS, random_state)
    table = as_table(X_new, serving=True)
    if not table.row_count:
        raise DataError("X_new is empty, so there are no new rows to compare; expected at least 1 row")
    if table.row_count > MAX_ROWS:
        X_new = take_rows(X_new, sample_row_indices(table.row_count, MAX_ROWS, random_state))
        table = as_table(X_new)
    return X_new, table


def _sample_parsed_blocks(
    frozen: Frozen, X_new: Any, row_count: int, parsed_blocks: Mapping[int, Any], random_state: int
) -> dict[int, Any]:
    """Return a row sample of `parsed_blocks`, together with the n-gram blocks of the same rows."""
    row_indices = sample_row_indices(row_count, _MAX_IMPORTANCE_ROWS, random_state)
    blocks = {index: take_block_rows(block, row_indices) for index, block in parsed_blocks.items()}
    ngram_readers = _get_ngram_readers(frozen)
    if ngram_readers:
        sample = as_table(X_new if len(row_indices) == row_count else take_rows(X_new, row_indices))
        sample = match_training_columns(sample, frozen.columns, frozen.used_columns, frozen.named)
        blocks |= {index: reader.run(sample) for index, reader in ngram_readers.items()}
    return blocks


def _get_ngram_readers(frozen: Frozen) -> dict[int, ReadNgrams]:
    return {index: reader for index, reader in frozen.readers.items() if isinstance(reader, ReadNgrams)}
