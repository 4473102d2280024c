import pytest
import yaml


@pytest.fixture
def write_pack(tmp_path):
    """Return a function that writes a pack of YAML `rules` and returns its path."""

    def write_file(*rules, name="pack.yaml", **fields):
        header = yaml.safe_dump({"extends": "paper", **fields}, default_flow_style=False)
        path = tmp_path / name
        path.write_text(header + "rules:\n" + "".join(f"  - {rule}\n" for rule in rules), encoding="utf-8")
        return path

    return write_file
