"""One kernel over a table of numbers, categories and text, and what each part adds to a decision.

The loan applications are generated here; they describe no real people. To use your own, give the
path of a CSV file with the columns age, income, job, housing, note and repaid. Needs pandas.
"""

import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import kernelkit as kk


def generated_applications(count=1200):
    rng = np.random.default_rng(0)
    jobs = {"clerk": 0.0, "courier": -1.0, "nurse": 0.8, "teacher": 0.5}
    homes = {"own": 0.6, "rent": -0.4, "family": 0.0}
    remarks = {"paid early": 1.2, "missed payments": -1.5, "overdrawn": -1.0, "new customer": 0.0}
    age, income = rng.integers(20, 70, count), rng.lognormal(10.4, 0.4, count).round(-2)
    table = pd.DataFrame({"age": age, "income": income})
    merit = 2 * np.log(income / 33_000) + 1 - ((age - 45) / 15) ** 2 + rng.normal(0, 0.6, count)
    for name, effects in [("job", jobs), ("housing", homes), ("note", remarks)]:
        table[name] = rng.choice(list(effects), count)
        merit += table[name].map(effects)
    table["note"] += rng.choice(["", " last year", ", wants a car", ", moved in May"], count)
    return table.assign(repaid=np.where(merit > -0.3, "yes", "no"))


table = pd.read_csv(sys.argv[1]) if len(sys.argv) > 1 else generated_applications()
table["note"] = table["note"].astype("string").fillna("")
train, test = train_test_split(table, random_state=0)

# No part selects "repaid", so the model never sees it.
kernel = (
    kk.RBF().on("age", "income").standardized().named("money")
    + 0.5 * kk.Overlap().on("job", "housing").named("life")
    + kk.Spectrum(length=3).normalized().on("note").named("remarks")
)
model = kk.SVC(kernel).fit(train, train["repaid"])
print(f"Test accuracy: {model.score(test, test['repaid']):.3f}")

shown = test.groupby("repaid").head(3)
shares = pd.DataFrame(model.explain(shown), index=shown.index)
print(shown.join(shares.round(2)).assign(predicted=model.predict(shown)).to_string())
gap = np.abs(shares.sum(axis=1) - model.decision_function(shown)).max()
print(f"Largest gap between summed shares and decision value: {gap:.6f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    from kernelkit import plot

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5.5), layout="constrained")
    plot.terms(model, shown, ax=left).set_title("The printed applications")
    plot.terms(model, test, ax=right).set_title("All test applications")
    figure.savefig("mixed_table.png", dpi=150)
    print("Saved mixed_table.png")
