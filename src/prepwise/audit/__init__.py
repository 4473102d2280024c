"""Verify a rule pack and compare two packs with an SMT solver, which is imported on first use."""

from prepwise.audit.api import check, diff
from prepwise.audit.results import Check, Diff

__all__ = ["Check", "Diff", "check", "diff"]
