"""The errors raised when a pipeline cannot be exported exactly."""

from collections.abc import Sequence

from prepwise.errors import UsageError, format_name_list


class ExportError(UsageError):
    """A part of a pipeline has no exact equivalent in SQL or ONNX. For a feature, `columns` and `step` locate it."""

    def __init__(self, cause: str, remedy: str, columns: Sequence[str] = (), step: str = "") -> None:
        super().__init__(cause, remedy, columns, step)
        self.cause = cause
        self.remedy = remedy
        self.columns = list(columns)
        self.step = step

    def __str__(self) -> str:
        message = f"{self.cause}; {self.remedy}"
        if not self.columns:
            return message
        noun = "columns" if len(self.columns) > 1 else "column"
        location = f"{noun} {format_name_list(self.columns)}"
        if self.step:
            location = f"step {self.step!r} on {location}"
        return f"{location} {message}"


class ModelExportError(ExportError):
    """The model has no exact equivalent, although its features may be exportable."""

    def __init__(self, cause: str, *_: object) -> None:  # unpickling passes all arguments of the base class
        super().__init__(cause, "export the features alone, from prepwise.freeze(fitted), and run the model on them")
