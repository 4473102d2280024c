"""The paper's 20 treatments: ten chains for the numeric columns, each with codes or dummies for the nominal ones."""

from prepwise.validation.baselines import Treatment

_STEP_BY_LETTER = {"P": "power", "S": "standardize", "M": "minmax"}
_CHAINS = ("", "P", "S", "M", "PS", "PM", "SM", "MS", "PSM", "PMS")
_ABBREVIATIONS = [chain + encoding for encoding in ("", "D") for chain in _CHAINS]


def parse_treatment(abbreviation: str) -> Treatment:
    """Parse the paper's abbreviation of a treatment, such as "PMD" for power, minmax and dummies."""
    chain = tuple(_STEP_BY_LETTER[letter] for letter in abbreviation.removesuffix("D"))
    return Treatment(chain, dummies=abbreviation.endswith("D"))


# Sorted by the number of steps, so that the simplest treatment wins a tie.
TREATMENTS = tuple(parse_treatment(abbreviation) for abbreviation in sorted(_ABBREVIATIONS, key=len))
TREATMENT_NAMES = tuple(treatment.name for treatment in TREATMENTS)
