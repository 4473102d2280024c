"""The declarations of every built-in fact that a rule may reference."""

from prepwise.core.facts.column import COLUMN_FACTS
from prepwise.core.facts.declaration import (
    CATEGORICAL_ROLES,
    DROPPED_ROLES,
    MONOTONE_DIRECTION,
    NAME_HINT,
    NUMBER_ROLES,
    ROLE,
    ROLES,
    SUPERVISED_TASKS,
    TASK,
    TASKS,
    UNSUPERVISED,
    Aggregate,
    Fact,
    Facts,
    Value,
)
from prepwise.core.facts.drift import DRIFT_FACTS
from prepwise.core.facts.leaks import LEAK_FACTS, PERSONAL_DATA_FACTS
from prepwise.core.facts.model import MODEL_FACTS
from prepwise.core.facts.proxies import PROXY_FACTS
from prepwise.core.facts.related import RELATED_FACTS
from prepwise.core.facts.relations import RELATIONS
from prepwise.core.facts.rows import ROW_FACTS
from prepwise.core.facts.table import TABLE_FACTS

FACTS: dict[str, Fact] = {
    fact.name: fact
    for fact in (
        *COLUMN_FACTS,
        *PERSONAL_DATA_FACTS,
        *LEAK_FACTS,
        *PROXY_FACTS,
        *RELATED_FACTS,
        *TABLE_FACTS,
        *ROW_FACTS,
        *MODEL_FACTS,
        *DRIFT_FACTS,
    )
}

__all__ = [
    "CATEGORICAL_ROLES",
    "DROPPED_ROLES",
    "FACTS",
    "MONOTONE_DIRECTION",
    "NAME_HINT",
    "NUMBER_ROLES",
    "RELATIONS",
    "ROLE",
    "ROLES",
    "SUPERVISED_TASKS",
    "TASK",
    "TASKS",
    "UNSUPERVISED",
    "Aggregate",
    "Fact",
    "Facts",
    "Value",
]
