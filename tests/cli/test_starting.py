import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("command", "unneeded"), [("--help", {"numpy", "pydantic", "yaml"}), ("profile table.csv -t y", {"sklearn"})]
)
def test_command_imports_only_required_libraries(command, unneeded, tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n" + "".join(f"{index / 4},{index % 2}\n" for index in range(50)))
    program = (
        "import sys\nfrom prepwise.cli.app import build_app\n"
        f"build_app()(sys.argv[1:], standalone_mode=False)\nprint({unneeded} & set(sys.modules))"
    )
    process = subprocess.run(
        [sys.executable, "-c", program, *command.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.stdout.endswith("set()\n"), process.stdout + process.stderr


@pytest.mark.parametrize("option", ["--drop", "--ignore", "--drop-columns=id", "--ignored-cols", "--skip"])
@pytest.mark.parametrize("command", ["advise", "fit"])
def test_exclude_synonym_suggests_exclude(cli, command, option):
    code, _, err = cli(command, "table.csv", option, "id")
    assert (code, "--exclude" in err) == (2, True)


def test_command_without_exclude_does_not_suggest_it(cli):
    code, _, err = cli("predict", "--drop", "id")
    assert (code, "--drop" in err, "--exclude" in err) == (2, True, False)
