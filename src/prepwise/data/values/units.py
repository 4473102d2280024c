"""Suffixes of numbers: units that convert within a family, multipliers and compass directions."""

import re
from collections.abc import Mapping
from typing import NamedTuple

# For each family, the aliases of each unit and its conversion factor. If an alias occurs in several families, the
# column's other values decide, and the first family wins a tie: by itself, 45m is meters.
_UNIT_DEFINITIONS = {
    "length": "nm 1e-9, um|μm 1e-6, mm 1e-3, cm 0.01, m|meter|metre 1, km 1e3, in|inch|inches|\"|'' 0.0254, "
    "ft|foot|feet|' 0.3048, yd|yard 0.9144, mi|mile 1609.344",
    "time": "ns 1e-9, us|μs 1e-6, ms|msec 1e-3, s|sec|second 1, m|min|minute 60, h|hr|hour 3600, d|day 86400, "
    "w|wk|week 604800, mo|month 2629800, y|yr|year 31557600",
    "mass": "ug|μg|mcg 1e-6, mg 1e-3, g|gm|gram 1, kg|kilo|kilogram 1e3, t|tonne 1e6, oz|ounce 28.349523125, "
    "lb|pound 453.59237, st|stone 6350.29318",
    "volume": "ul|μl 1e-6, ml|cc 1e-3, cl 0.01, dl 0.1, l|L|liter|litre 1, m3 1e3",
    "area": "sqft|ft2|squarefeet 0.09290304, sqm|m2|sqmeter|sqmetre 1, sqyd|sqyard 0.83612736, acre 4046.8564224, "
    "ha|hectare 1e4, km2|sqkm 1e6",
    "speed": "km/h|kmh|kph|kmph 1, mph 1.609344, m/s 3.6, kn|knot 1.852",
    "data": "B|byte 1, kB 1e3, MB 1e6, GB 1e9, TB 1e12, KiB 1024, MiB 1048576, GiB 1073741824, TiB 1099511627776",
    "data rate": "bps 1, kbps 1e3, Mbps 1e6, Gbps 1e9",
    "frequency": "Hz 1, kHz 1e3, MHz 1e6, GHz 1e9",
    "power": "W 1, mW 1e-3, kW 1e3, MW 1e6, GW 1e9",
    "energy": "Wh 1, kWh 1e3, MWh 1e6, GWh 1e9",
    "pressure": "Pa 1, hPa|mbar 100, kPa 1e3, MPa 1e6, bar 1e5, psi 6894.757293168",
    "angle": "°|deg 3600, ' 60, \"|'' 1",
    "compass": "N|°N|E|°E 1, S|°S|W|°W -1",
    "multiplier": "k|K|thousand 1e3, lakh|lac 1e5, M|m|mm|mn|mln|mio|mil|million 1e6, cr|crore 1e7, "
    "B|b|bn|bln|billion 1e9, T|t|tn|trn|trillion 1e12",
}


def _parse_unit_definitions(definitions: str) -> dict[str, float]:
    factors = {}
    for definition in definitions.split(", "):
        aliases, factor = definition.split()
        factors.update(dict.fromkeys(aliases.split("|"), float(factor)))
    return factors


UNIT_FACTORS = {family: _parse_unit_definitions(definitions) for family, definitions in _UNIT_DEFINITIONS.items()}
_LOWERCASE_UNIT_FACTORS = {
    family: {alias.lower(): factor for alias, factor in factors.items()} for family, factors in UNIT_FACTORS.items()
}
DIMENSIONLESS_FAMILIES = ("compass", "multiplier")  # these set the sign or the scale of a number, not its unit
FEET_AND_INCHES_PATTERN = r"""^\d' ?\d\d?(\.\d+)?"?$"""
COMPOUND_PATTERN = r"^-?(\d+(\.\d+)? ?[^\d\s,.:/-]+\.?,? ?){2,}[NSEW]?$|" + FEET_AND_INCHES_PATTERN
_COMPOUND_TERM = re.compile(r"(\d+(?:\.\d+)?) ?([^\d\s,.]+)\.?,? ?")


class Compound(NamedTuple):
    """A quantity in several units, such as 1h 20m, 5'11" or 40°26'46"S."""

    sign: int
    terms: list[tuple[float, str]]  # (amount, unit)


def normalize_unit(unit: str) -> str:
    """Return a canonical form of `unit`, which is the same for `Lbs.` and `lb`."""
    key = re.sub(r"[. ]", "", unit).lower()
    return key.removesuffix("s") if len(key) > 2 else key


def get_unit_factor(unit: str, family: str) -> float | None:
    """Return the factor that converts `unit` to the base unit of `family`, or None if it is not in that family."""
    if not family:
        return None
    alias = unit.replace(" ", "")
    lowercase_factors = _LOWERCASE_UNIT_FACTORS[family]
    return (
        UNIT_FACTORS[family].get(alias)
        or lowercase_factors.get(alias.lower())
        or lowercase_factors.get(normalize_unit(unit))
    )


def infer_unit_family(unit_counts: Mapping[str, float]) -> str:
    """Return the family that covers the most rows of `unit_counts`, or "" if none covers more than half of them."""

    def count_matches(family: str) -> tuple[float, float]:
        """Count the rows with a unit of `family` and, to break ties, those that match an alias exactly."""
        match_count = sum(count for unit, count in unit_counts.items() if get_unit_factor(unit, family))
        exact_count = sum(count for unit, count in unit_counts.items() if unit.replace(" ", "") in UNIT_FACTORS[family])
        return match_count, exact_count

    best_family = max(UNIT_FACTORS, key=count_matches)
    best_count, _ = count_matches(best_family)
    return best_family if 2 * best_count > sum(unit_counts.values()) else ""


def split_compound(text: str) -> Compound:
    """Split a quantity in several units into its sign and its terms."""
    omits_inch_symbol = text[-1].isdigit()  # as in 5'11
    text = text.replace("′", "'").replace("’", "'").replace("”", '"')
    if omits_inch_symbol:
        text += '"'
    is_negative = text.startswith("-")
    if "°" in text and text[-1] in "NSEW":
        text, is_negative = text[:-1], text[-1] in "SW"
    terms = [(float(amount), unit) for amount, unit in _COMPOUND_TERM.findall(text)]
    return Compound(-1 if is_negative else 1, terms)


def parse_compound(text: str, family: str) -> float:
    """Return the total of a compound quantity in the base unit of `family`, or NaN if a unit is not in that family."""
    sign, terms = split_compound(text)
    return sign * sum(amount * (get_unit_factor(unit, family) or float("nan")) for amount, unit in terms)
