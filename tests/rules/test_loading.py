import subprocess
import sys

import pytest

from prepwise import advise, load_rules
from prepwise.core import limits
from prepwise.engine import find_failing_examples
from prepwise.errors import FormatError, LimitError, RuleError, UsageError
from prepwise.rules.loader import load_rules_from_text

BUILTIN_PACKS = ("base", "paper", "default")
RULE = """\
extends: paper
rules:
  - id: mine
    when:
      model.family: knn
      column.role: numeric
      column.distinct: {gt: 2}
    then: {scale: maxabs}
    priority: 90
    because: This column spans {column.range}.
"""


@pytest.mark.parametrize("name", BUILTIN_PACKS)
def test_builtin_rule_examples_pass(name):
    assert [(rule.id, index) for rule, index in find_failing_examples(load_rules(name))] == []


@pytest.mark.parametrize("name", BUILTIN_PACKS)
def test_builtin_rules_are_documented_and_below_default_priority(name):
    for rule in load_rules(name).written:
        assert rule.because and rule.source and rule.examples and rule.priority < 90, rule.id


def test_failing_example_is_reported():
    pack = load_rules_from_text(RULE + "    examples: [{given: {model.family: tree}, fires: true}]\n")
    assert [(rule.id, index) for rule, index in find_failing_examples(pack)] == [("mine", 0)]


@pytest.mark.parametrize(
    ("original", "typo", "line", "hint"),
    [
        ("column.distinct", "column.distinkt", 7, "did you mean 'column.distinct'"),
        ("maxabs", "maxabbs", 8, "did you mean 'maxabs'"),
        ("scale", "scael", 8, "did you mean 'scale'"),
        ("knn", "kNN", 5, "did you mean 'knn'"),
        ("priority", "priorty", 9, "did you mean 'priority'"),
        ("{column.range}", "{column.rang}", 10, "did you mean 'column.range'"),
        ("extends: paper", "extends: papr", 1, "did you mean 'paper'"),
        ("gt: 2", "gt: $strong_skw", 7, "did you mean 'strong_skew'"),
        ("gt: 2", "gt: many", 7, "finite number"),
        ("    then", "\tthen", 8, "not a tab"),
        ("extends: ", "extends:\xa0", 1, "no-break space"),
        ("gt: 2", "gt: " + "9" * 400, 7, "finite number"),
        ("scale: maxabs", "encode: {dummies: {max_levels: -3}}", 8, "must be at least 1"),
        ("scale: maxabs", "scale: {binarize: {threshold: .nan}}", 8, "finite number"),
        ("gt: 2", "above: 2", 7, "unknown comparison"),
        ("scale: maxabs", "scale: dummies", 8, "goes in slot encode"),
        ("scale: maxabs", "column.range: 3", 8, "is measured"),
        ("model.family: knn", "column.role: text", 6, "appears twice"),
        ("model.family: knn", "column.target_r2: {gt: 0.5}", 3, "may only raise a finding"),
    ],
)
def test_error_reports_file_line_and_hint(tmp_path, original, typo, line, hint):
    (path := tmp_path / "mine.yaml").write_text(RULE.replace(original, typo))
    with pytest.raises(RuleError, match=rf"mine\.yaml:{line}: .*{hint}"):
        load_rules(path)


def test_pack_adds_replaces_and_disables_rules(customers):
    def get_scaler_name(text):
        columns = advise(*customers, "knn", rules=load_rules_from_text(text)).plan.columns
        return next(column.steps["scale"][0].name for column in columns if column.name == "age")

    assert get_scaler_name("extends: paper") == "minmax"
    assert get_scaler_name(RULE) == "maxabs"
    assert get_scaler_name(RULE.replace("mine", "knn-minmax").replace("90", "40")) == "maxabs"
    assert get_scaler_name("extends: paper\ndisable: [knn-minmax, ranges-minmax]") == "standardize"
    assert (
        get_scaler_name("extends: paper\ndisable: [knn-minmax]\nthresholds: {wide_range_ratio: 1e9}") == "standardize"
    )


def test_extends_resolves_relative_path_and_rejects_cycle(tmp_path):
    (tmp_path / "parent.yaml").write_text(RULE)
    (tmp_path / "child.yaml").write_text("extends: parent.yaml")
    assert load_rules(tmp_path / "child.yaml")["mine"].priority == 90
    (tmp_path / "parent.yaml").write_text("extends: child.yaml")
    with pytest.raises(RuleError, match="extends itself"):
        load_rules(tmp_path / "child.yaml")


def test_load_rules_executes_no_code(tmp_path):
    marker = tmp_path / "ran"
    with pytest.raises(RuleError, match="not valid YAML"):
        load_rules_from_text(f"description: !!python/object/apply:os.mkdir ['{marker}']")
    assert not marker.exists()


def test_derived_fact_cycle_is_rejected():
    with pytest.raises(RuleError, match="closes a cycle"):
        load_rules_from_text("rules: [{id: loop, when: {table.numeric_columns: 3}, then: {column.role: nominal}}]")


def test_bom_and_crlf_do_not_change_content_hash(tmp_path):
    (path := tmp_path / "mine.yaml").write_bytes(RULE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_rules(path).content_hash == load_rules_from_text(RULE).content_hash
    path.write_bytes(RULE.encode("utf-16"))
    with pytest.raises(RuleError, match="UTF-8"):
        load_rules(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 500 + "]" * 500, "nested deeper"),
        ("a: &a [*a]", "contains itself"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)), "aliases expanded"),
        ("#" * (limits.MAX_RULE_FILE_BYTES + 1), "larger than"),
    ],
    ids=["deep", "recursive", "aliases", "large"],
)
def test_load_rules_enforces_size_limits(tmp_path, text, message):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(LimitError, match=message):
        load_rules(path)


def test_load_rules_rejects_unknown_name_and_newer_format():
    with pytest.raises(UsageError, match="did you mean 'default'"):
        load_rules("defualt")
    with pytest.raises(FormatError, match="upgrade prepwise"):
        load_rules_from_text("format: 2\nnovelty: 1")


def test_load_rules_reports_all_errors_at_once(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "disable: [nothing]\n"
        "thresholds: {few: many}\n"
        "rules:\n"
        "  - {id: one, when: {column.distinkt: 2, column.min: {gt: $few}}, then: {scale: maxabbs}}\n"
        "  - {id: two, priorty: 3, then: {shape: lg}}\n"
        "  - {id: three}\n"
        "invariants:\n"
        "  - {id: four, never: {mixez: true}}\n"
    )
    (tmp_path / "b.yaml").write_text("rules: [")
    with pytest.raises(RuleError) as error_info:
        load_rules(tmp_path)
    expected_messages = [
        "'nothing'",
        "thresholds.few",
        "distinkt",
        "maxabbs",
        "priorty",
        "'lg'",
        "2.then",
        "mixez",
        "b.yaml",
    ]
    assert len(error_info.value.errors) == len(expected_messages)
    assert [message for message in expected_messages if message not in str(error_info.value)] == []


@pytest.mark.parametrize(
    ("literal", "expected"),
    [("050", 50), ("08", 8), ("-.5", -0.5), ("+.5", 0.5), ("1e3", 1000), ("1_000", 1000), ("5.", 5)],
)
def test_numbers_parse_as_decimal(literal, expected):
    rules = load_rules_from_text(
        f"rules: [{{id: r, when: {{column.min: {{lt: {literal}}}}}, then: {{scale: minmax}}}}]"
    )
    assert rules["r"].when.value == expected


@pytest.mark.parametrize("name", ["NO", "on", "TRUE", "true", "NULL", "050", "1.50", "1e5", "2024-01-01", "12:30"])
def test_column_name_is_parsed_as_string(name):
    rules = load_rules_from_text(f"rules:\n- id: r\n  when:\n    column.name: {name}\n  then: {{parse: drop}}")
    assert rules["r"].when.value == (name,)


def test_yes_and_no_are_booleans_only_for_boolean_values():
    rules = load_rules_from_text("""
facts: {column.vetted: {type: choice, choices: [yes, no], default: no}, column.odd: {default: yes}}
rules:
  - id: no
    when: {column.whole: no, column.vetted: no, column.min: {known: Yes}}
    then: {scale: {minmax: {clip: on}}, column.odd: False}
    examples: [{given: {column.whole: no, column.min: 1}, fires: yes}]
""")
    assert str(rules["no"].when) == "column.whole is false and column.vetted is no and column.min is known"
    assert rules["no"].proposes["scale"][0].params["clip"] is rules.facts["column.odd"].default is True
    assert not list(find_failing_examples(rules))


def test_load_rules_ignores_macos_metadata_files(tmp_path):
    (tmp_path / "team.yaml").write_text(RULE)
    (tmp_path / "._team.yaml").write_bytes(b"\x00\x05\x16\x07\xff")
    assert load_rules(tmp_path)["mine"]


@pytest.mark.slow
def test_rules_load_without_libyaml():
    program = "import sys; sys.modules['yaml._yaml'] = None; import prepwise; print(prepwise.load_rules().content_hash)"
    result = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True)
    assert result.stdout.strip() == load_rules().content_hash


def test_retired_rule_and_threshold_can_be_referenced(tmp_path):
    (tmp_path / "parent.yaml").write_text("retired: {rules: [gone], thresholds: {old: 7, older: 8}}")
    (child := tmp_path / "child.yaml").write_text(
        "extends: parent.yaml\ndisable: [gone]\nthresholds: {older: 9}\n"
        "rules: [{id: r, when: {column.distinct: [$old, $older]}, then: {scale: minmax}}]"
    )
    assert load_rules(child)["r"].when.value == (7, 9)
