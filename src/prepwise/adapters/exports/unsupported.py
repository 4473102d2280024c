"""Rejects the operations that an export cannot reproduce exactly."""

from collections.abc import Container

from prepwise.models.export_errors import ExportError
from prepwise.ops.frozen import Frozen
from prepwise.ops.ngrams import ReadNgrams
from prepwise.ops.opaque import Opaque, ReadOpaque
from prepwise.ops.readers import ReadNumbers

UNSUPPORTED_REASONS = {
    ReadNgrams: "hashes the character n-grams of text",
    Opaque: "runs custom code",
    ReadOpaque: "runs custom code",
}


def check_operations_supported(frozen: Frozen, supported_types: Container[type], format_name: str) -> None:
    """Raise an `ExportError` for the first operation in `frozen` that cannot be exported to `format_name`."""
    for offset, operation in zip(frozen.graph.offsets, frozen.operations, strict=False):
        if isinstance(operation, ReadNumbers) and operation.picks:
            reason = "splits text into lists"
        elif type(operation) not in supported_types:
            reason = UNSUPPORTED_REASONS[type(operation)]
        else:
            continue
        source_columns = frozen.graph.get_source_columns()[offset : offset + operation.width]
        raise ExportError(
            f"{reason}, which cannot be exported to {format_name}",
            "advise with exportable=True (--exportable), or override the step",
            list(dict.fromkeys(name for names in source_columns for name in names)),
            operation.step,
        )
