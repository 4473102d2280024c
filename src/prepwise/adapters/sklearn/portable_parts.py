"""Factories of scikit-learn pipelines that replace built-in steps. A portable script includes their source.

A factory only combines objects of scikit-learn, pandas, numpy and the standard library, so a fitted pipeline can be
unpickled without prepwise and without the script. The script writer copies each function with the functions and imports
that it references. It requires the return annotation `Any`, and does not support module-level constants.
"""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from operator import attrgetter, call, methodcaller
from re import escape
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler


def wrap_function(function: Any, /, **arguments: Any) -> Any:
    """Return a transformer that calls a numpy or pandas `function` on its input."""
    return FunctionTransformer(function, kw_args=arguments, feature_names_out="one-to-one")


def wrap_method(method: str, /, **arguments: Any) -> Any:
    """Return a transformer that calls a DataFrame `method`, by name because skops cannot store an unbound method."""
    get_and_call = make_pipeline(FunctionTransformer(attrgetter(method)), FunctionTransformer(call, kw_args=arguments))
    return wrap_function(get_and_call.set_output(transform="default").transform)


def make_densifier() -> Any:
    """Return a transformer that converts a sparse matrix to an array."""
    all_columns = [("all", "passthrough", slice(0, None))]
    return ColumnTransformer(all_columns, sparse_threshold=0, verbose_feature_names_out=False)


def make_regex_steps(replacements: dict[str, str]) -> Any:
    """Return one transformer per regular expression in `replacements`. Values other than strings are unchanged."""
    return [wrap_method("replace", regex=pattern, value=replacement) for pattern, replacement in replacements.items()]


def restrict_formats(pattern: str) -> Any:
    """Return replacements that make a value without digits missing, and any other mismatch of `pattern` unparseable."""
    return {r"^\D*$": "", rf"(?s)^(?!(?:{pattern})$)(.+)": r"\1, which a portable pipeline cannot read"}


def make_number_parser(missing: Sequence[Any] = (), decimal_comma: bool = False, allow_affixes: bool = False) -> Any:
    """Return a parser of numbers and of text such as 1,200 or (40). The sentinel values in `missing` become NaN.

    With `allow_affixes` it also parses $3k, 15% or 4 kg, and raises an error for an affix not seen in training.
    """
    thousands_separator, decimal_separator = r"[, \xa0]", r"\."
    if decimal_comma:
        thousands_separator, decimal_separator = r"[. \xa0]", ","
    normalizations = {r"^\s+|\s+$": "", "(?i)^true$": "1", "(?i)^false$": "0", r"^\((.*)\)$|^−(.*)": r"-\1\2"}
    string_steps = [
        wrap_function(pd.DataFrame),
        wrap_method("apply", func=np.asarray),
        *make_regex_steps(normalizations),
    ]

    replacements = {}
    if allow_affixes:
        # Convert a multiplier to an exponent, and then remove any currency or unit.
        for suffix, exponent in {"[kK]": 3, "M": 6, "bn": 9, "%": -2}.items():
            replacements[rf"(?<=\d) ?{suffix}$"] = f"e{exponent}"
        replacements[r"^(-?)[^\d.,+-]+|(?<=\d) ?[^\d.,+\s-]\D*(?:(?<=[mt])[23])?$"] = r"\1"
    # Remove up to four thousands separators.
    digit_groups = r"^(-?[1-9]\d?\d?)" + rf"(?:{thousands_separator}(\d\d\d))?" * 4
    replacements[digit_groups + f"(?=$|e|{decimal_separator})"] = r"\1\2\3\4\5"
    if decimal_comma:
        replacements[","] = "."
    replacements |= restrict_formats(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
    number_parser = make_pipeline(
        *string_steps,
        *make_regex_steps(replacements),
        wrap_method("apply", func=pd.to_numeric),
        wrap_method("astype", dtype=float),
        wrap_method("replace", to_replace=[np.inf, -np.inf, *missing], value=np.nan),
    )
    if not allow_affixes:
        return number_parser

    # This branch outputs no features. It replaces each number with "#", and the encoder rejects an unseen remainder.
    affix_check = make_pipeline(
        *string_steps,
        wrap_method("astype", dtype="string"),
        wrap_method("fillna", value=""),
        *make_regex_steps({r"^\D*$|^[-+]": "", r"^(\D*)\d[\d.,\s]*(?:e[-+]?\d+)?\s*": r"\1#", "^#$": ""}),
        wrap_method("astype", dtype=object),
        SimpleImputer(missing_values="", strategy="most_frequent"),
        OrdinalEncoder(handle_unknown="error"),
        ColumnTransformer([]),
    )
    return FeatureUnion([("numbers", number_parser), ("affix_check", affix_check)], verbose_feature_names_out=False)


def make_text_parser(missing: Sequence[str] = (), exact: bool = False) -> Any:
    """Return a parser that strips text and, unless `exact`, lowercases it and removes the leading zeros of integers.

    Missing values and the tokens in `missing` become "(missing)".
    """
    normalizers: Any = [partial(normalize, "NFKC"), methodcaller("strip")]
    missing_pattern = "|".join(map(escape, missing))
    replacements = {r"^(-?\d+)\.0+$": r"\1", f"(?i)^(?:{missing_pattern})$": "(missing)"}
    if not exact:
        normalizers.append(methodcaller("lower"))
        replacements[r"^0+(\d+)$"] = r"\1"
    return make_pipeline(
        wrap_function(pd.DataFrame),
        wrap_method("astype", dtype="string"),
        wrap_method("fillna", value=""),
        *(wrap_method("map", func=normalizer) for normalizer in normalizers),
        *make_regex_steps(replacements),
        wrap_method("astype", dtype=object),
    )


def make_category_parser(missing: Sequence[str] = (), order: Sequence[str] = (), first_code: int = 0) -> Any:
    """Return a parser that numbers categories from `first_code`, in `order` or else sorted. Other values become NaN."""
    if order:
        codes = {category: code for code, category in enumerate(order, first_code)}
        encoder = wrap_method("apply", func=methodcaller("map", codes))
        return make_pipeline(make_text_parser(missing), encoder, wrap_method("astype", dtype=float))
    boolean_replacements = {"^(true|yes)$": "1", "^(false|no)$": "0"} if first_code == 0 else {}
    return make_pipeline(
        make_text_parser(missing),
        *make_regex_steps(boolean_replacements),
        wrap_method("replace", to_replace="(missing)", value=np.nan),
        wrap_method("astype", dtype=object),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan),
        wrap_function(pd.DataFrame),
        wrap_method("add", other=first_code),
    )


def make_duration_parser(missing: Sequence[str] = ()) -> Any:
    """Return a parser that converts timedeltas and text such as 1:30, 2:05 pm, 1h 20m or PT45M to seconds."""
    minutes_and_seconds = r":[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
    formats = [
        rf"(?:-?\d+ days \+?(?=\d+:\d+:))?\d+{minutes_and_seconds}",  # 2 days 01:30:00
        rf"(?:1[0-2]|0?\d){minutes_and_seconds} ?[ap]m",  # 2:05 pm
        r"p(?:\d+d)?t(?:\d+[hms])+",  # ISO 8601
        r"(?:\d+ ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?) ?)+",  # 1h 20m
    ]
    # Rewrite each format to one that `pd.to_timedelta` accepts.
    replacements = restrict_formats("|".join(formats)) | {
        r"^12(:.*[ap]m)$": r"0\1",
        r"^(\d+):(\d\d):?([\d.]*) ?pm$": r"12h \1h \2min 0\3s",
        r"^(\d+):(\d\d):?([\d.]*) ?(?:am)?$": r"\1h \2min 0\3s",
        r"^p(\d+d)?t|(hr|min|sec)s": r"\1\2",
        r"(\d ?)d([^a]|$)": r"\1D\2",
    }
    return make_pipeline(
        make_text_parser(missing),
        *make_regex_steps(replacements),
        wrap_method("apply", func=pd.to_timedelta),
        wrap_method("div", other=timedelta(seconds=1)),
    )


def make_calendar_features(parts: Sequence[str], cyclic: bool) -> Any:
    """Return a transformer from UTC timestamps to calendar `parts`. The part "time" is the years since 1970.

    With `cyclic`, a periodic part becomes a sine and a cosine.
    """
    periods = {"month": 12, "day": 31, "weekday": 7, "hour": 24, "day_of_year": 366, "week": 53} if cyclic else {}
    features = []
    for part in parts:
        if part == "time":
            epoch = pd.Timestamp("1970", tz="UTC").to_pydatetime()
            steps = [wrap_method("sub", other=epoch), wrap_method("div", other=timedelta(days=365.25))]
        elif part == "week":
            steps = [wrap_method("apply", func=methodcaller("map", attrgetter("week")))]
        else:
            attribute = "day_of_week" if part.startswith("week") else part
            steps = [wrap_method("apply", func=attrgetter(f"dt.{attribute}"))]
        if part == "weekend":
            steps.append(wrap_method("floordiv", other=5))  # Saturday is day 5
        if part in periods:
            steps.append(wrap_method("mul", other=2 * np.pi / periods[part]))
            for function in (np.sin, np.cos):
                features.append((f"{part}_{function.__name__}", make_pipeline(*steps, wrap_function(function))))
        else:
            features.append((part, make_pipeline(*steps, wrap_method("astype", dtype=float))))
    return FeatureUnion(features)


def make_date_parser(
    parts: Sequence[str], missing: Sequence[str] = (), cyclic: bool = False, day_first: bool = False
) -> Any:
    """Return a parser that rewrites dates to ISO 8601, reads them in UTC, and outputs their calendar `parts`."""
    replacements = {r"^([a-z]{3}) (\d\d?),? ": r"\2 \1 "}  # "apr 5, 2021" becomes "5 apr 2021"
    for month_number, month_name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1):
        replacements[rf"^(\d\d?)[- ]{month_name}[- ](\d{{4}})"] = rf"\2-{month_number}-\1"
    replacements[r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"] = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    replacements[r"^(\d{4})[/.]?(\d\d)[/.]?(\d\d)$"] = r"\1-\2-\3"
    replacements |= restrict_formats(
        r"\d{4}-\d\d(?:-\d\d?)?|\d{4}-\d\d?-\d\d?(?:[ t]\d\d?:[\d:.]+(?:z|[-+]\d\d:?\d\d)?)?"
    )
    replacements[r"^(?:0001|9999).*"] = ""  # these years are sentinel values
    # State the UTC offset, because pandas 2.2 gives a time without one the offset of the previous row.
    replacements |= {r"^([\d-]+-\d+-\d+)$": r"\1 00:00", r"([ t]\d+:[\d:.]+)$": r"\1z"}
    return make_pipeline(
        make_text_parser(missing),
        *make_regex_steps(replacements),
        wrap_method("map", func=methodcaller("upper")),
        wrap_method("apply", func=pd.to_datetime, format="ISO8601", utc=True),
        make_calendar_features(parts, cyclic),
    )


def make_asinh_scaler(limit: float) -> Any:
    """Return a scaler that standardizes asinh(2 z / `limit`), which is logarithmic for a z-score beyond `limit`."""
    return make_pipeline(
        StandardScaler(),
        wrap_function(partial(np.multiply, 2 / limit)),
        wrap_function(np.arcsinh),
        StandardScaler(),
    )


def make_clipper(lower_bound: float) -> Any:
    """Return a transformer that clips values to at least `lower_bound`."""
    return wrap_function(np.clip, a_min=lower_bound, a_max=None)


def make_positive_imputer() -> Any:
    """Return an imputer of the median for NaN, and of the smallest positive training value for values of at most 0."""
    return make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True),
        make_clipper(0),
        SimpleImputer(missing_values=0, strategy=np.min, keep_empty_features=True),
    )
