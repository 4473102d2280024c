"""Every public name is in the API reference, with its parameters and an example, and every example runs."""

import doctest
import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import prepwise
from tests.test_extend import restore_registries  # noqa: F401 - the example of `register` adds one

SOURCE = Path(prepwise.__file__).parent
REFERENCE = (Path(__file__).parents[1] / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
LISTED = {
    name: re.findall(r"\w+", members)
    for name, members in re.findall(r"^::: (\S+)(?:\n +options:\n +members: \[(.*)\])?", REFERENCE, re.MULTILINE)
}
PACKAGES = ["prepwise", "prepwise.audit", "prepwise.dependence", "prepwise.evaluator", "prepwise.extend"]
# Other modules of ours or scikit-learn call these, and users do not.
INTERNAL = {
    "Advice": {"to_blocks", "decide", "rules", "monotone"},
    "AdvisedPipeline": {"score"},
    "Plan": {"main_columns"},
    "Profile": {"main_columns"},
    "Related": {"data", "get_cached", "get_key_index", "replace_table", "resolve_column"},
    "Frozen": {
        "graph",
        "readers",
        "read_blocks",
        "get_required_columns",
        "input_graph",
        "input_columns",
        "joined_columns",
        "naive_timestamp_columns",
        "bind_related",
        "join_related",
        "related",
    },
    "Preprocessor": {"set_fitted_state", "to_model_input"},
    "RuleBase": {"facts_read", "reads_names", "with_rules"},
}
# The wrapped model's own attributes, and scikit-learn's protocol.
DELEGATED = {"coef_", "intercept_", "feature_importances_", "best_iteration_", "get_metadata_routing"}
# Users get these from a function, and never call the constructor.
RESULTS = {"Advice", "Check", "Diff", "Evaluation", "Frozen", "Plan", "Profile", "RuleBase"}


def resolve_public_name(name):
    """By attribute, since a function may have the name of its module."""
    owner, _, attribute = name.rpartition(".")
    return getattr(resolve_name(owner), attribute)


def find_undocumented_parameters(function, docstring):
    declared = " ".join(re.findall(r"^([\w, ]+) : ", docstring, re.MULTILINE))
    named = {*re.findall(r"\w+", declared), *re.findall(r"`(\w+)`", docstring), "self"}
    return [name for name in inspect.signature(function).parameters if name not in named]


def extract_examples(docstring):
    return "".join(example.source for example in doctest.DocTestParser().get_examples(docstring))


def list_public_members(public_class):
    prepwise_bases = (base for base in public_class.__mro__ if base.__module__.startswith("prepwise"))
    members = {
        name: member for base in prepwise_bases for name, member in vars(base).items() if not name.startswith("_")
    }
    return {
        name
        for name, member in members.items()
        if hasattr(member, "__get__") and not re.fullmatch(r"set_\w+_request", name)
    }


def test_reference_lists_every_public_name():
    listed = [resolve_public_name(name) for name in LISTED]
    public = {f"{name}.{export}" for name in PACKAGES for export in import_module(name).__all__}
    assert [
        name for name in public if callable(public_object := resolve_public_name(name)) and public_object not in listed
    ] == []


@pytest.mark.parametrize("name", [name for name in prepwise.__all__ if inspect.isclass(getattr(prepwise, name))])
def test_reference_lists_every_public_member(name):
    public = list_public_members(getattr(prepwise, name)) - INTERNAL.get(name, set()) - DELEGATED
    assert public == set(LISTED[f"prepwise.{name}"])


@pytest.mark.parametrize("name", LISTED)
def test_public_name_documents_parameters_and_example(name):
    public = resolve_public_name(name)
    docstring = inspect.cleandoc(public.__doc__ or "")
    assert extract_examples(docstring)
    if public.__name__ not in RESULTS and not (inspect.isclass(public) and issubclass(public, Exception)):
        assert find_undocumented_parameters(public, docstring) == []


@pytest.mark.parametrize("name", [f"{name}.{member}" for name, members in LISTED.items() for member in members])
def test_public_member_documents_parameters_and_example(name):
    owner, _, attribute = name.rpartition(".")
    member = resolve_public_name(name)
    docstring = inspect.getdoc(member)
    assert docstring
    assert re.search(
        rf"\.{attribute}\b", extract_examples(docstring) + extract_examples(inspect.getdoc(resolve_public_name(owner)))
    )
    if not isinstance(member, property | cached_property):
        assert find_undocumented_parameters(member, docstring) == []


@pytest.mark.filterwarnings("ignore::prepwise.errors.PrepwiseWarning")
@pytest.mark.parametrize(
    "module",
    [
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
        for path in sorted(SOURCE.rglob("*.py"))
        if ">>> " in path.read_text(encoding="utf-8")
    ],
)
def test_examples_run(module):
    if module.endswith("xgboost"):
        pytest.importorskip("xgboost")
    # Each starts with no names, so that it also runs when pasted.
    results = doctest.testmod(import_module(module), globs={}, optionflags=doctest.ELLIPSIS)
    assert results.attempted and not results.failed
