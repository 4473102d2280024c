"""Adapter for durable-rules, a Rete engine: a matcher for `Advisor`, and an export that needs no extra."""

from prepwise.adapters.durable.exporting import export_rules
from prepwise.adapters.durable.matcher import match_rules

__all__ = ["export_rules", "match_rules"]
