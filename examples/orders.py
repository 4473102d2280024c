"""Writes orders.csv, a synthetic order history for the customers of customers.csv."""

import numpy as np
import pandas as pd


def make_orders(customers, seed=0):
    """Return half a year of orders per customer. Those who churn order less after their second month."""
    rng = np.random.default_rng(seed)
    orders = customers.loc[customers.index.repeat(rng.poisson(40, len(customers)))]
    days = rng.uniform(0, 180, len(orders))
    is_lost = (orders["churned"] == "yes") & (days > 60) & (rng.random(len(orders)) < 0.6)
    orders = orders.assign(
        ordered_at=(pd.to_datetime(orders["signed_up"]) + pd.to_timedelta(days, "D")).dt.round("min"),
        amount=rng.gamma(2, 20, len(orders)).round(2),
        channel=rng.choice(["web", "app", "phone"], len(orders)),
    )
    return orders.loc[~is_lost, ["customer_id", "ordered_at", "amount", "channel"]].sort_values("ordered_at")


if __name__ == "__main__":
    make_orders(pd.read_csv("customers.csv")).to_csv("orders.csv", index=False)
