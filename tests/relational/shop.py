"""A synthetic shop: customers at a cutoff, their orders, and their stores."""

from functools import cache

import numpy as np
import pandas as pd

import prepwise

START = pd.Timestamp("2023-01-01")


@cache
def make_shop(customer_count=400, seed=0):
    """Return `X, y, orders, stores`. The target is the amount ordered in the last 30 days, plus the store's area."""
    rng = np.random.default_rng(seed)
    order_count = 30 * customer_count
    orders = pd.DataFrame(
        {
            "customer_id": rng.integers(customer_count, size=order_count),
            "ordered_at": START + pd.to_timedelta(rng.integers(400 * 24 * 60, size=order_count), "min"),
            "amount": rng.gamma(2, 20, order_count).round(2),
            "channel": rng.choice(["web", "shop", "phone"], order_count),
        }
    )
    stores = pd.DataFrame({"id": range(10), "area": rng.integers(50, 200, 10), "region": list("nsewnsewns")})
    X = pd.DataFrame(
        {
            "customer_id": range(customer_count),
            "cutoff": START + pd.to_timedelta(rng.integers(200, 360, customer_count), "D"),
            "store": rng.integers(10, size=customer_count),
            "age": rng.integers(18, 80, customer_count),
        }
    )
    pairs = X.merge(orders, on="customer_id")
    elapsed = pairs["cutoff"] - pairs["ordered_at"]
    recent = pairs[(elapsed > pd.Timedelta(0)) & (elapsed <= pd.Timedelta("30D"))]
    amounts = recent.groupby("customer_id")["amount"].sum().reindex(X["customer_id"], fill_value=0).to_numpy()
    y = amounts + stores["area"].to_numpy()[X["store"]] + rng.normal(0, 5, customer_count)
    return X, pd.Series(y, name="spend"), orders, stores


def make_related(orders, stores):
    return {
        "orders": prepwise.Related(orders, on="customer_id", time="ordered_at"),
        "stores": prepwise.Related(stores, left_on="store", right_on="id"),
    }
