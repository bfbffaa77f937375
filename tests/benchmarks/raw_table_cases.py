"""`KernelRegressor` and `KernelClassifier` beside gradient boosting, on tables as they were read.

The loss is the RMSE of a number, or the log-loss of a class, on a quarter of the rows.
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

import kernelkit as kk
from tests.benchmarks.harness import Contest, case, in_new_process, resident_peak
from tests.benchmarks.raw_tables import (
    DEVELOPMENT,
    FRESH,
    NUMBERS,
    SET_ASIDE,
    SIXTEEN,
    RawTable,
    generated_sales,
    require,
)

MOST_ROWS = 10_000
TUNING_TIME = 10  # times our own


def ours(split):
    return (kk.KernelClassifier if split.has_classes else kk.KernelRegressor)().fit(
        split.X, split.y
    )


def for_trees(split, text_type):
    """Dates become days, and all that is not a number becomes text: the least that peers need."""
    frame = pd.concat([split.X, split.X_test])
    for name, column in frame.items():
        if column.dtype.kind == "M":
            frame[name] = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
        elif column.dtype.kind not in "iufb":
            frame[name] = column.astype(object).fillna("missing").astype(str).astype(text_type)
    return split._replace(X=frame[: len(split.X)], X_test=frame[len(split.X) :])


def catboost(split):
    peer = require("catboost")
    kind = peer.CatBoostClassifier if split.has_classes else peer.CatBoostRegressor
    text = [name for name, column in split.X.items() if column.dtype == object]
    return kind(cat_features=text, verbose=0, allow_writing_files=False).fit(split.X, split.y)


class TunedLightGBM:
    """A random search for some seconds, with early stopping. It averages the folds' models."""

    def __init__(self, split, seconds):
        rng, end = np.random.default_rng(0), time.perf_counter() + seconds
        splitter = (StratifiedKFold if split.has_classes else KFold)(
            5, shuffle=True, random_state=0
        )
        folds, least, settings = list(splitter.split(split.X, split.y)), np.inf, {}
        if split.has_classes:  # LightGBM does not encode the labels of the validation rows
            split = split._replace(y=np.unique(split.y, return_inverse=True)[1])
        self.trials = 0
        while not self.trials or time.perf_counter() < end:
            models = [self._fit(split, *fold, settings) for fold in folds]
            error = np.mean([min(model.best_score_["valid_0"].values()) for model in models])
            if error < least:
                least, self.models = error, models
            self.trials += 1
            settings = {
                "num_leaves": int(2 ** rng.uniform(2, 7.5)),
                "min_child_samples": int(2 ** rng.uniform(1, 6)),
                "colsample_bytree": rng.uniform(0.3, 1),
                "subsample": rng.uniform(0.6, 1),
                "reg_lambda": 10 ** rng.uniform(-2, 1.5),
                "extra_trees": bool(rng.random() < 0.3),
            }

    @staticmethod
    def _fit(split, train, test, settings):
        peer = require("lightgbm")
        kind = peer.LGBMClassifier if split.has_classes else peer.LGBMRegressor
        model = kind(
            n_estimators=2000, learning_rate=0.05, subsample_freq=1, verbose=-1, **settings
        )
        return model.fit(
            split.X.iloc[train],
            split.y[train],
            eval_X=(split.X.iloc[test],),
            eval_y=(split.y[test],),
            callbacks=[peer.early_stopping(50, verbose=False)],
        )

    def predict(self, X):
        return np.mean([model.predict(X) for model in self.models], axis=0)

    def predict_proba(self, X):
        return np.mean([model.predict_proba(X) for model in self.models], axis=0)


def loss(model, split):
    if split.has_classes:
        return log_loss(split.y_test, model.predict_proba(split.X_test), labels=np.unique(split.y))
    return root_mean_squared_error(split.y_test, model.predict(split.X_test))


def coverage(model, split):
    """The share of the targets inside the 90% intervals, and the least in a fifth of the rows."""
    if split.has_classes:
        return ""
    low, high = model.predict_interval(split.X_test).T
    inside = (low <= split.y_test) & (split.y_test <= high)
    fifths = np.array_split(inside[np.argsort(model.predict(split.X_test))], 5)
    return (
        f"; covers {inside.mean():.1%} of {len(inside):,}, a fifth {min(map(np.mean, fifths)):.0%}"
    )


def contest(split, peer_split, name, peer):
    def judge(own, theirs):
        losses = f"loss {loss(own, split):.4g} against {loss(theirs, peer_split):.4g}"
        return losses + coverage(own, split)

    def loss_ratio(own, theirs):
        return loss(own, split) / loss(theirs, peer_split)

    return Contest(partial(ours, split), {name: peer}, judge, traced=False, loss_ratio=loss_ratio)


def beside_catboost(table, most_rows=MOST_ROWS):
    require("catboost")
    split = table.split(most_rows)
    peer_split = for_trees(split, object)
    return contest(split, peer_split, "CatBoost", partial(catboost, peer_split))


def beside_tuned_boosting(table):
    require("lightgbm")
    split = table.split(MOST_ROWS)
    peer_split, start = for_trees(split, "category"), time.perf_counter()
    ours(split)
    seconds = TUNING_TIME * (time.perf_counter() - start)
    return contest(split, peer_split, "tuned LightGBM", partial(TunedLightGBM, peer_split, seconds))


def a_million_rows():
    """In a process of its own, so that the peak is the whole process's."""
    code = f"from {__name__} import _a_million_rows; _a_million_rows()"
    return Contest(partial(in_new_process, code), {}, lambda ours, _: ours)


def _a_million_rows():
    split = RawTable(NUMBERS, partial(generated_sales, 1_333_334)).split()
    split = split._replace(X_test=split.X_test[:20_000], y_test=split.y_test[:20_000])
    model = ours(split)
    words = f"loss {loss(model, split):.4g}, rank {model.rank_}, converged {model.converged_}"
    print(f"{words}, {resident_peak()}{coverage(model, split)}")


def one_dict(table):
    split = table.split(MOST_ROWS)
    model, row = ours(split), split.X_test.iloc[0].to_dict()
    model.predict(row)
    return Contest(partial(model.predict, row), {}, lambda *_: f"{len(row)} columns")


CASES = [
    *(case("raw tables, sixteen", name, beside_catboost, each) for name, each in SIXTEEN.items()),
    *(
        case("raw tables, development", name, beside_catboost, each, 4000)
        for name, each in DEVELOPMENT.items()
    ),
    *(
        case("raw tables, set aside", name, beside_catboost, each)
        for name, each in SET_ASIDE.items()
    ),
    *(case("raw tables, fresh", f"{name}*", beside_catboost, each) for name, each in FRESH.items()),
    *(
        case("raw tables, all rows", name, beside_catboost, SIXTEEN[name], None)
        for name in ("diamonds", "protein_casp", "kin40k")
    ),
    *(
        case("raw tables, tuned boosting", name, beside_tuned_boosting, each)
        for name, each in SIXTEEN.items()
    ),
    *(
        case("raw tables, one dict", name, one_dict, SIXTEEN[name])
        for name in ("credit_data", "hotel_rates", "ames")
    ),
    case("raw tables, a million rows", "generated sales", a_million_rows),
]
