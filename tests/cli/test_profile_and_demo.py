import re

from prepwise import Profile


def test_profile(cli, tmp_path):
    (path := tmp_path / "table.csv").write_text("ca,y\n0,a\n3,b\n4,a\n")
    _, text, _ = cli("profile", path, "--target", "-1")
    assert re.search(r"^ca +number +3 +0 +0 +4 ", text, re.MULTILINE)
    _, stored, _ = cli("profile", path, "--target", "y", "--missing", "ca=4", "--format", "json")
    assert Profile.from_json(stored).columns["ca"]["column.max"] == 3


def test_demo_scores_advice_against_untreated_model(cli):
    code, out, _ = cli("demo")
    scores = dict(re.findall(r"^  (untreated|advised) +([\d.]+)$", out, re.MULTILINE))
    assert code == 0
    assert float(scores["advised"]) > float(scores["untreated"]) + 0.2
