"""Times `rules check` and `rules diff` as commands, start-up included, against their budgets."""

import copy
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from generated_rules import generate_rules


def time_command(title, budget, *arguments):
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-m", "prepwise", "rules", *arguments, "--format=json"], capture_output=True
    )
    seconds = time.perf_counter() - start
    if process.returncode > 1:
        sys.exit(process.stderr.decode())
    report = json.loads(process.stdout)
    kind = "problems" if "problems" in report else "differences"
    result = f"{kind}: {len(report[kind])}" + (f", {len(report['unsettled'])} unsettled" if report["unsettled"] else "")
    print(f"| {title} | {result} | {seconds:.1f} s | {budget} s | {budget / seconds:.1f}× |", flush=True)


def make_invariants(count):
    """Invariants on overlapping patterns, and the rules that keep them."""
    conditions = [{"column.name": {"like": [f"p{n}_*", f"*_s{n}", f"*secret{n}x*"]}} for n in range(count)]
    rules = [{"id": f"drop-{n}", "when": when, "then": {"parse": "drop"}} for n, when in enumerate(conditions)]
    return rules, [
        {"id": f"invariant-{n}", "when": when, "always": {"parse": "drop"}} for n, when in enumerate(conditions)
    ]


def main():
    print("| Command | Result | Time | Budget | Budget over time |\n|---|---|---|---|---|")
    time_command("`check default`", 10, "check", "default")
    time_command("`diff paper default`", 10, "diff", "paper", "default")
    rules = generate_rules(1000)
    edited = copy.deepcopy(rules)
    for rule in edited[:100:10]:
        rule["when"].popitem()
    with TemporaryDirectory() as directory:
        paths = {name: Path(directory, f"{name}.yaml") for name in ("small", "large", "edited")}
        for path, written in zip(paths.values(), (rules[:100], rules, edited), strict=True):
            path.write_text(yaml.safe_dump({"rules": written}))
        time_command("`check`, 100 rules", 60, "check", paths["small"])
        time_command("`check`, 1,000 rules", 60, "check", paths["large"])
        drops, invariants = make_invariants(50)
        for title, drop_rules in (("that hold", drops), ("that are all broken", [])):
            (path := Path(directory, "invariants.yaml")).write_text(
                yaml.safe_dump({"rules": rules + drop_rules, "invariants": invariants})
            )
            time_command(f"`check`, 1,000 rules and 50 invariants {title}", 60, "check", path)
        time_command("`diff`, 1,000 rules, 10 of them edited", 60, "diff", paths["large"], paths["edited"])
        time_command("`diff`, `paper` against 1,000 rules", 60, "diff", "paper", paths["large"])


if __name__ == "__main__":
    main()
