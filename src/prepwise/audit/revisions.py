"""Load a pack from a git revision, together with the packs in that repository that it extends."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from prepwise.errors import UsageError
from prepwise.extend import PACKS, load_extensions
from prepwise.rules.loader import RulesLike, load_rules
from prepwise.rules.rulebase import RuleBase


class NotInRevisionError(UsageError):
    """The revision exists but does not contain the pack. `path` is the pack's path in the working tree."""

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


def load_pack(pack: RulesLike, *, unpinned: bool = False) -> RuleBase:
    """Load `pack` like `load_rules`, or from git if it has the form `REVISION:PATH`.

    As in git, PATH is relative to the repository root unless it starts with `./` or `../`.
    """
    if not isinstance(pack, str) or ":" not in pack or pack in PACKS or os.path.exists(pack) or Path(pack).drive:
        return load_rules(pack, unpinned=unpinned)
    revision, _, relative_path = pack.partition(":")
    root = Path(_run_git(pack, "rev-parse", "--show-toplevel").rstrip("\n")).resolve()
    base_directory = Path.cwd() if relative_path.startswith(("./", "../")) else root
    load_extensions()
    path = (PACKS.get(relative_path) or base_directory / relative_path).resolve()
    if not path.is_relative_to(root):
        raise UsageError(f"cannot read {pack!r}: the path {str(path)!r} is outside the repository {str(root)!r}")
    with TemporaryDirectory() as temporary_directory:
        checkout = Path(temporary_directory) / "tree"
        _extract_rule_files(pack, revision, root, checkout)
        # A named pack is also read from the revision if the repository tracks it.
        checkout_paths = {}
        for name, pack_path in {**PACKS, pack: path}.items():
            if pack_path.resolve().is_relative_to(root):
                checkout_path = checkout / pack_path.resolve().relative_to(root)
                if checkout_path.exists():
                    checkout_paths[name] = checkout_path
        if pack not in checkout_paths:
            raise NotInRevisionError(f"there is no rule pack at {relative_path!r} in revision {revision!r}", path)
        # The same applies to a pack that is extended by its absolute path.
        for checkout_path in checkout.rglob("*"):
            checkout_paths[str(root / checkout_path.relative_to(checkout))] = checkout_path
        return load_rules(pack, packs=PACKS | checkout_paths, unpinned=unpinned, shown_as={checkout: f"{revision}:"})


def _extract_rule_files(pack: str, revision: str, root: Path, output_directory: Path) -> None:
    """Write the YAML files of `revision` to `output_directory`."""
    # A temporary index leaves the user's index and working tree unchanged.
    env = {"GIT_INDEX_FILE": str(output_directory.with_name("index"))}
    _run_git(pack, "read-tree", "--end-of-options", revision, cwd=root, env=env)
    paths = _run_git(pack, "ls-files", "-z", "--", ":(icase)*.yaml", ":(icase)*.yml", cwd=root, env=env)
    _run_git(pack, "checkout-index", f"--prefix={output_directory}/", "-z", "--stdin", cwd=root, env=env, stdin=paths)


def _run_git(
    pack: str, *arguments: str, cwd: Path | None = None, env: dict[str, str] | None = None, stdin: str = ""
) -> str:
    """Run git with the additional variables `env` and return its stdout. `pack` is named in error messages."""
    try:
        process = subprocess.run(
            ["git", *arguments], cwd=cwd, env=os.environ | (env or {}), input=os.fsencode(stdin), capture_output=True
        )
    except FileNotFoundError:
        raise UsageError(
            f"the file {pack!r} does not exist, and reading it as REVISION:PATH requires git, which was not found"
        ) from None
    if process.returncode:
        reason = os.fsdecode(process.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
        raise UsageError(f"the file {pack!r} does not exist, and git cannot read it as REVISION:PATH: {reason}")
    return os.fsdecode(process.stdout)
