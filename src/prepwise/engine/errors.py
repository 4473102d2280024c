"""Errors raised when a rule pack does not produce a valid plan."""

from prepwise.errors import RuleError


class UndecidedError(RuleError):
    """The rules produce no valid plan. `subject` is the slot, derived fact or invariant id that caused the error."""

    def __init__(self, message: str, subject: str = "") -> None:
        super().__init__(message)
        self.subject = subject


class TieError(UndecidedError):
    """Two rules of equal priority assign different values."""


class UnfilledSlotError(UndecidedError):
    """A required slot has no valid step."""


class InvariantError(UndecidedError):
    """The advice would violate an invariant."""
