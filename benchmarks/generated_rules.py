"""Large synthetic packs for the audit and matching benchmarks."""

import random

import yaml

from prepwise.rules.loader import load_rules_from_text

# The range from which a fact's thresholds, and its values, are drawn.
RANGES = {
    "column.distinct": (3, 5000),
    "column.missing_share": (0.0, 1.0),
    "column.skewness": (-5.0, 5.0),
    "column.kurtosis": (-2.0, 30.0),
    "column.variance": (0.0, 1000.0),
    "column.zero_share": (0.0, 1.0),
    "column.outlier_share": (0.0, 0.5),
    "table.rows": (100, 100_000),
}
FAMILIES = ("linear", "svm", "knn", "bayes", "mlp", "tree", "forest", "boosting")
STEPS = {
    "impute": ("mean", "median", "mode", "zero"),
    "shape": ("yeo_johnson", "arctan", "logistic", "none"),
    "scale": ("standardize", "minmax", "maxabs", "mean_normalize"),
}


def draw_value(rng, fact):
    low, high = RANGES[fact]
    return rng.randint(low, high) if isinstance(low, int) else round(rng.uniform(low, high), 3)


def generate_rules(count, seed=0):
    """Return rules as dicts. Each tests the family, the role and three numbers, and no two have one priority."""
    rng, rules = random.Random(seed), []
    for number in range(count):
        when = {"model.family": rng.choice(FAMILIES), "column.role": ["numeric", "ordinal"]}
        when |= {fact: {rng.choice(("gt", "le")): draw_value(rng, fact)} for fact in rng.sample(sorted(RANGES), 3)}
        slot = rng.choice(sorted(STEPS))
        then = {slot: rng.choice(STEPS[slot])}
        rules.append({"id": f"rule-{number}", "when": when, "then": then, "priority": 1000 - number % 1000})
    return rules


def to_pack(rules, name="generated"):
    return load_rules_from_text(yaml.dump({"rules": rules}, Dumper=yaml.CSafeDumper), name)
