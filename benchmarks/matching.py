"""Times the numpy matcher against durable-rules' C engine, from facts as dictionaries to where each rule fires."""

import random

import numpy as np
from generated_rules import RANGES, draw_value, generate_rules, to_pack
from timing import measure_best_time

from prepwise.adapters import durable
from prepwise.core.facts import Facts
from prepwise.engine import FactTable, match_rules


def time_matchers(rule_count, width):
    rng, written = random.Random(1), generate_rules(rule_count)
    # Every rule is about the model at hand, so that neither matcher can dismiss one without looking at the columns.
    for rule in written:
        rule["when"]["model.family"] = "knn"
        rule["when"].pop("table.rows", None)
    rules = [rule for rule in to_pack(written).written if rule.pack != "base"]
    numbers = [fact for fact in RANGES if fact.startswith("column.")]
    columns = [
        {
            "column.role": rng.choice(("numeric", "ordinal", "nominal")),
            **{fact: draw_value(rng, fact) for fact in numbers},
        }
        for _ in range(width)
    ]
    facts = Facts(shared={"model.family": "knn"}, columns=columns)
    masks = [np.broadcast_to(mask, width) for mask in match_rules(rules, FactTable(facts))]
    assert np.array_equal(masks, durable.match_rules(rules, FactTable(facts)))
    ours = measure_best_time(lambda: match_rules(rules, FactTable(facts)))
    theirs = measure_best_time(lambda: durable.match_rules(rules, FactTable(facts)))
    figures = f"{np.mean(masks):.0%} | {ours * 1000:,.2f} ms | {theirs * 1000:,.1f} ms | {theirs / ours:.0f}×"
    print(f"| {rule_count:,} rules, {width:,} columns | {figures} |", flush=True)


if __name__ == "__main__":
    print("| Matching | Pairs that fire | numpy | durable-rules | Ratio |\n|---|---|---|---|---|")
    for size in ((100, 1000), (100, 20), (1000, 1000), (100, 10_000)):
        time_matchers(*size)
