"""Helpers that fit a single step on numeric columns or on one categorical column."""

import pandas as pd

from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.steps.catalogue import CATALOGUE

REGRESSION = {"task": "regression"}


def make_step_preprocessor(name, columns, task="classification", time=None, groups=None, role="numeric", **params):
    """Return a preprocessor with only step `name`. `columns` is a list of names, or the width of an array."""
    has_names = not isinstance(columns, int)
    columns = list(columns) if has_names else [f"x{index}" for index in range(columns)]
    stage = (slot := CATALOGUE[name].slots[0], name, params)
    stages = [("parse", "label", {}) if slot == "encode" else ("parse", "number", {"sentinels": False})]
    is_table_step = slot in ("select", "weight", "interact", "rotate")
    route = {"name": role, "role": role, "columns": columns, "stages": stages + [stage] * (not is_table_step)}
    return Preprocessor([route], [stage] * is_table_step, columns, has_names, task, time, groups)


def make_category_table(values, **other_columns):
    return pd.DataFrame({"c": values, **other_columns})


def get_statistic(step, statistic):
    return {record.term: record.values[statistic] for record in step.frozen_.learned if statistic in record.values}
