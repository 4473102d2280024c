"""The schema of a rule file. `compiler` checks the names and types inside `when` and `then`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from prepwise.core.facts import Value
from prepwise.core.stored import Immutable

PACK_FORMAT = 1
MAX_PRIORITY = 1000
Purpose = Literal["accuracy", "guard", "alternative"]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Threshold(Immutable):
    value: int | float
    meaning: str = ""
    source: str = ""


class DerivedFact(Immutable):
    """A fact that the pack's own rules derive."""

    type: Literal["bool", "int", "float", "choice"] = "bool"
    meaning: str = ""
    choices: tuple[str, ...] = ()
    default: Value | None = None


class Example(Immutable):
    given: dict[str, Value | None]
    fires: bool


class RuleSpec(Immutable):
    id: Name
    when: dict[str, Any] = {}
    then: dict[str, Any] = Field(min_length=1)
    priority: int = Field(default=90, ge=0, le=MAX_PRIORITY, strict=True)
    because: str = ""
    source: str = ""
    owner: str = ""
    purpose: Purpose | None = None  # the pack's, when absent
    examples: tuple[Example, ...] = ()


class InvariantSpec(Immutable):
    id: Name
    when: dict[str, Any] = {}
    always: dict[str, Any] = {}
    never: dict[str, Any] = {}
    because: str = ""
    source: str = ""
    owner: str = ""


class Retired(Immutable):
    """Removed rules and thresholds, which packs that extend this one may still reference."""

    rules: tuple[str, ...] = ()
    thresholds: dict[Name, int | float] = {}  # with their last values


def _expand_threshold_shorthand(threshold: Any) -> Any:
    return threshold if isinstance(threshold, dict | Threshold) else {"value": threshold}


class PackFile(Immutable):
    format: int = Field(default=PACK_FORMAT, ge=1)
    extends: str | None = "base"
    description: str = ""
    copy_of: str | None = None  # the installed pack that this one pins
    purpose: Purpose | None = None  # of the pack's rules that state none; guard when absent
    thresholds: dict[
        Name,
        Annotated[Threshold, BeforeValidator(_expand_threshold_shorthand, json_schema_input_type=Threshold | float)],
    ] = {}
    facts: dict[Name, DerivedFact] = {}
    disable: tuple[str, ...] = ()
    rules: tuple[RuleSpec, ...] = ()
    invariants: tuple[InvariantSpec, ...] = ()
    retired: Retired = Retired()
