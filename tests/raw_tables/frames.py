"""A made-up table with every kind of column, whose target is known."""

import numpy as np
import pandas as pd

JOBS = {"cook": -1.0, "nurse": 0.0, "pilot": 1.0}
WORDS = ["apple", "river", "stone", "cloud", "table", "green", "paper", "light", "sugar"]


def people(count, seed=0):
    """The frame, and its target without noise."""
    rng = np.random.default_rng(seed)
    late = rng.random(count) < 0.4
    frame = pd.DataFrame(
        {
            "id": [f"P{seed}{number:05d}" for number in range(count)],
            "age": rng.integers(18, 80, count),
            "income": np.where(
                rng.random(count) < 0.2, np.nan, rng.lognormal(10, 2, count).round(2)
            ),
            "job": rng.choice(list(JOBS), count),
            "member": rng.random(count) < 0.5,
            "joined": np.datetime64("2019-01-01") + rng.integers(0, 1500, count),
            "note": [" ".join([*rng.choice(WORDS, 3), "overdue" if each else ""]) for each in late],
            "country": "here",
            "empty": np.nan,
        }
    )
    weekend = frame["joined"].dt.day_of_week >= 5
    truth = frame["age"] / 20 + frame["job"].map(JOBS) + frame["income"].isna() + 2 * weekend + late
    return frame, truth.to_numpy()
