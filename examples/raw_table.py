"""A raw table in one line: predictions, intervals, and the columns that matter.

The flats are generated here, written to a CSV file and read back; they describe no real ones. To
use your own, give the path of a CSV file whose last column is the number to predict. Needs pandas.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import kernelkit as kk


def write_generated_flats(path, count=800):
    rng = np.random.default_rng(0)
    districts = {"Centre": 0.4, "Harbour": 0.2, "Mill Lane": 0.0, "Northgate": -0.2}
    remarks = {"new kitchen": 0.1, "needs repairs": -0.15, "quiet street": 0.0}
    days = rng.integers(0, 1500, count)
    flats = pd.DataFrame(
        {
            "reference": [f"F{number:05d}" for number in range(count)],
            "listed": np.datetime64("2021-01-01") + days,
            "district": rng.choice(list(districts), count),
            "area": rng.lognormal(4.2, 0.35, count).round(1),
            "floor": np.where(rng.random(count) < 0.1, np.nan, rng.integers(0, 9, count)),
            "remark": rng.choice(list(remarks), count),
        }
    )
    level = flats["district"].map(districts) + flats["remark"].map(remarks) + days / 5000
    flats["rent"] = (12 * flats["area"] * np.exp(level + rng.normal(0, 0.08, count))).round(2)
    flats.to_csv(path, index=False)
    return path


table = pd.read_csv(sys.argv[1] if len(sys.argv) > 1 else write_generated_flats("flats.csv"))
X, X_test, y, y_test = train_test_split(table.iloc[:, :-1], table.iloc[:, -1], random_state=0)

model = kk.KernelRegressor().fit(X, y)
print(f"Test R^2: {model.score(X_test, y_test):.3f}")

low, high = model.predict_interval(X_test, coverage=0.9).T
print(f"Share inside the 90% intervals: {np.mean((low <= y_test) & (y_test <= high)):.2f}")

importances = pd.Series(model.feature_importances_, X.columns).sort_values(ascending=False)
print(f"Columns that matter most: {', '.join(importances.index[:3])}")

row = X_test.iloc[0].to_dict()
print(f"One prediction: {model.predict(row)[0]:.0f}")
