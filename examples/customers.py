"""Writes customers.csv, a synthetic export of the usual kind, which the docs' examples read."""

import numpy as np
import pandas as pd


def customers(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    days = rng.integers(0, 1400, rows)
    age = rng.integers(18, 80, rows)
    income = rng.lognormal(10.5, 0.7, rows).round(-1)
    plan = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    fee = np.array([9.0, 19.0, 39.0])[plan] + rng.uniform(0, 12, rows)
    city = rng.integers(30, size=rows)
    satisfaction = rng.choice(3, rows, p=[0.2, 0.45, 0.35])
    calls = rng.poisson(1.5, rows)
    risk = (
        ((age - 48) / 20) ** 2
        - np.log(income / 36_000)
        + days / 700
        - 1.1 * satisfaction
        + 0.5 * calls
        + np.array([0.4, -0.6, 0.0])[plan]
        + rng.normal(0, 0.5, 30)[city]
    )
    starts, ends = ("Ash", "Birch", "Cedar", "Elm", "Hazel", "Oak"), ("ford", "ton", "bury", "wick", "mouth")
    return pd.DataFrame(
        {
            "customer_id": 10_001 + np.arange(rows),
            "signed_up": np.datetime64("2021-01-01") + days.astype("m8[D]"),
            "age": age,
            "income": np.where(rng.random(rows) < 0.08, np.nan, income),
            "monthly_fee": [f"${amount:.2f}" for amount in fee],
            "plan": np.array(["basic", "plus", "pro"])[plan],
            "city": np.array([start + end for start in starts for end in ends])[city],
            "satisfaction": np.array(["low", "medium", "high"])[satisfaction],
            "support_calls": calls,
            "churned": np.where(risk + rng.logistic(size=rows) > 2, "yes", "no"),
        }
    )


if __name__ == "__main__":
    customers().to_csv("customers.csv", index=False)
