import pytest

from prepwise import advise, load_rules
from prepwise.errors import UsageError
from prepwise.extend import PACKS
from prepwise.rules.loader import RELEASED_PACKS, load_rules_from_text
from prepwise.rules.pinning import pin_pack


@pytest.mark.parametrize("released", RELEASED_PACKS)
def test_released_rules_thresholds_and_facts_can_still_be_referenced(released):
    """A removed built-in rule or threshold must be listed under `retired`."""
    released_pack, current_pack = load_rules(released).pack, load_rules(released.partition("@")[0]).pack
    assert released_pack.rules.keys() - current_pack.rules.keys() - current_pack.retired_rules == set()
    assert released_pack.thresholds.keys() - current_pack.thresholds.keys() == set()
    assert released_pack.facts.keys() - current_pack.facts.keys() == set()


def test_released_pack_extends_only_released_packs():
    lineage = load_rules_from_text("extends: default@0.1.0").pack.lineage
    assert [(pack.name, pack.installed) for pack in lineage[1:]] == [("default@0.1.0", False), ("base@0.1.0", False)]
    with pytest.raises(UsageError, match=r"did you mean 'default@0\.1\.0'"):
        load_rules("default@0.1")


def test_released_pack_applies_or_rejects_newer_request_options(customers):
    advice = advise(*customers, "linear", rules="default@0.1.0", exclude=["age"])
    assert next(column for column in advice.plan.columns if column.name == "age").dropped
    with pytest.raises(UsageError, match="monotone= requires the rules"):
        advise(*customers, "linear", rules="default@0.1.0", monotone={"age": "increasing"})


def test_pinned_copy_equals_installed_pack(tmp_path):
    copy, installed = load_rules(pin_pack("default", tmp_path)[0]), load_rules("default")
    assert (copy.content_hash, copy.pack.evidence) == (installed.content_hash, installed.pack.evidence)
    assert all(rule.is_builtin for rule in copy.rules)
    with pytest.raises(UsageError, match="overwritten"):
        pin_pack("default", tmp_path)


def test_pinned_pack_is_unaffected_by_upgrade(tmp_path, monkeypatch):
    (pack_path := tmp_path / "house.yaml").write_text("rules: [{id: r, then: {scale: minmax}, priority: 1}]")
    monkeypatch.setitem(PACKS, "house", pack_path)
    pin_pack("house", tmp_path / "pinned")
    (team := tmp_path / "team.yaml").write_text("extends: pinned/house.yaml")
    pack_path.write_text("rules: [{id: r, then: {scale: minmax}, priority: 2}]")
    assert (load_rules(team)["r"].priority, load_rules(team, unpinned=True)["r"].priority) == (1, 2)
