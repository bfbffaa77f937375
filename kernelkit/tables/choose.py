"""Choosing a table's features from what its columns hold. No target is looked at."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import attrs
import narwhals.stable.v2 as nw
import numpy as np

from kernelkit.arrays import Floats, evenly_spaced
from kernelkit.data.read import as_frame
from kernelkit.data.table import Table
from kernelkit.tables.features import PARTS, PARTS_OF, Feature, dense
from kernelkit.tables.values import CURES, PARSERS, is_missing, raw_values, read_column
from kernelkit.tuning import (
    TABLE_CLIP,
    TABLE_FEW_LEVELS,
    TABLE_KNOTS,
    TABLE_LINEAR_REACH,
    TABLE_LONG_TAIL,
    TABLE_MOST_MISSING_WORDS,
    TABLE_MOSTLY,
    TABLE_TAIL,
    TABLE_TEXT_DISTINCT_SHARE,
    TABLE_VALUES_INSPECTED,
)

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"

#: Text that is surely meant as a number or a date, though it may be too ambiguous to read.
_LOOKS_LIKE = {
    "date": re.compile(
        rf"([a-z]+,? )?(\d{{1,4}}([-/.])\d\d?\3\d{{1,4}}|\d\d?[a-z.]*[- ]{_MONTH}[-, ]+\d{{2,4}}"
        rf"|{_MONTH} \d\d?[a-z]*,? \d{{4}})([t ,].*)?"
    ),
    "number": re.compile(
        r"'?\(?[-+−<>]?([$€£¥₹]|usd|eur|gbp|chf)?\s?[-−]?[.,]?\d[\d,.'’\s]*(e[-+]?\d+)?"
        r"([%$€£¥₹]|\s[a-z°/²]{1,5})?[-)]?"
        r"|-?\d+ days?,? \+?\d\d?:\d\d:[\d.]+"
    ),
}

#: Postal codes, account numbers and the like: no quantity starts with 0, or has so many digits.
_CODE = re.compile(r"0\d+|\d{17,}")

_UNORDERED_PARTS = ("missing", "weekday")


def declared_categories(X: Any) -> set[int]:
    """The positions of the columns that a frame's own types call categories."""
    frame = as_frame(X)
    types = [] if frame is None else frame.schema.dtypes()
    return {place for place, kind in enumerate(types) if kind in (nw.Categorical, nw.Enum)}


def choose_features(table: Table, weights: Floats, declared: Collection[int]) -> list[Feature]:
    """The features that vary among the rows, each of which has a positive weight."""
    table = dense(table)
    labels = list(map(str, table.names or ())) if table.is_labelled else range(table.width)
    features: list[Feature] = []
    for position, label in enumerate(labels):
        for kind, words in _kinds(table, position, position in declared):
            values = read_column(table, position, kind, words)
            parts = [Feature(label, kind, part, missing_words=words) for part in PARTS_OF[kind]]
            features += _varying(parts, values, weights)
    return features or [Feature(labels[0], "category", "value")]  # a kernel needs something to read


def _kinds(table: Table, position: int, is_category: bool) -> list[tuple[str, tuple[str, ...]]]:
    """The ways to read a column, each with its own words for a missing value."""
    if position not in table.other:
        return [("number", ())]
    present = [value for value in raw_values(table, position) if not is_missing(value)]
    try:
        distinct = list(dict.fromkeys(present))
    except TypeError:  # lists and the like
        return [("category", ())]
    inspected = [distinct[k] for k in evenly_spaced(len(distinct), TABLE_VALUES_INSPECTED)]
    texts = [value.strip().lower() for value in inspected if isinstance(value, str)]
    if not is_category and not any(map(_CODE.fullmatch, texts)):
        for kind in PARSERS:
            if (words := _missing_words(distinct, inspected, kind)) is not None:
                return [(kind, words)]
        _refuse_misspelt(table.describe(position), inspected)
    is_open_ended = len(distinct) > max(TABLE_FEW_LEVELS, TABLE_TEXT_DISTINCT_SHARE * len(present))
    if is_open_ended and sum(map(_is_prose, texts)) > len(inspected) / 2:
        return [("category", ()), ("text", ())]
    return [("category", ())]


def _missing_words(distinct: list[Any], inspected: list[Any], kind: str) -> tuple[str, ...] | None:
    """The few words, such as "unknown", among values of one kind; `None` if there is more."""
    parse = PARSERS[kind]
    if sum(parse(value) is None for value in inspected) > TABLE_MOST_MISSING_WORDS:
        return None
    others = [value for value in distinct if parse(value) is None]
    if not others:
        return ()
    are_words = all(isinstance(each, str) and not re.search(r"\d", each) for each in others)
    if are_words and len(others) <= TABLE_MOST_MISSING_WORDS and len(distinct) > TABLE_FEW_LEVELS:
        return tuple(sorted({word.strip().lower() for word in others}))
    return None


def _refuse_misspelt(where: str, values: list[Any]) -> None:
    """Numbers or dates that can't be read must not pass for categories, which have no order."""
    if len(values) <= TABLE_FEW_LEVELS:
        return
    for kind, pattern in _LOOKS_LIKE.items():
        unread = [value for value in values if PARSERS[kind](value) is None]
        unlike = [value for value in unread if not pattern.fullmatch(str(value).strip().lower())]
        if unread and len(unlike) <= (1 - TABLE_MOSTLY) * len(values):
            raise ValueError(
                f"{where} seems to hold {kind}s, but {unread[0]!r:.60} can't be read as one; "
                f'{CURES[kind]}. If it holds categories, say so with .astype("category")'
            )


def _is_prose(text: str) -> bool:
    """An identifier is one word with digits in it."""
    return " " in text or not re.search(r"\d", text)


def _varying(features: list[Feature], values: Any, weights: Floats) -> Iterator[Feature]:
    for feature in features:
        part = PARTS[feature.part](values)
        if feature.is_text:
            yield feature
        elif feature.kind == "category" or feature.part in _UNORDERED_PARTS:
            if 1 < len(np.unique(part)) < len(part):  # an identifier matches no other row
                yield feature
        elif len(np.unique(part[known := np.isfinite(part)])) > 1:
            distinct, places = np.unique(part[known], return_inverse=True)
            shares = np.bincount(places, weights[known]) / weights[known].sum()
            if feature.part == "linear":
                yield from _for_long_tail(feature, distinct, shares)
            else:
                yield _with_levels(feature, distinct, shares)


def _for_long_tail(feature: Feature, distinct: Floats, shares: Floats) -> Iterator[Feature]:
    """A plain z-score, if the column has a long tail, which its other map presses together."""
    mean = shares @ distinct
    reach = np.abs(distinct - mean).max()
    highest = (shares @ ((distinct - mean) / reach) ** 2) ** -0.5
    if highest > TABLE_LONG_TAIL and len(distinct) > TABLE_FEW_LEVELS:
        ends = np.array([-TABLE_LINEAR_REACH, TABLE_LINEAR_REACH])
        yield attrs.evolve(feature, knots=mean + reach * ends, levels=highest * ends)


def _with_levels(feature: Feature, distinct: Floats, shares: Floats) -> Feature:
    """Map a number to the mean of its rank and its softly clipped z-score, both of variance 1.

    The rank spreads a skewed column out, and the z-score keeps the gaps that the rank would close.
    """
    below = shares.cumsum()
    ranks = np.sqrt(12) * (below - shares / 2 - 0.5)

    def quantiles(levels: Any) -> Any:
        return distinct[below.searchsorted(levels).clip(max=len(distinct) - 1)]

    low, median, high = quantiles([TABLE_TAIL, 0.5, 1 - TABLE_TAIL])
    offsets = (distinct.clip(low, high) if low < high else distinct) - median
    reach = np.abs(offsets).max()  # the squares could overflow
    shift = shares @ offsets
    mean, deviation = median + shift, reach * np.sqrt(shares @ ((offsets - shift) / reach) ** 2)

    def level(points: Floats) -> Floats:
        scores = (points - mean).clip(-1e6 * deviation, 1e6 * deviation) / deviation
        clipped = scores / np.hypot(1, scores / TABLE_CLIP)
        return (np.interp(points, distinct, ranks) + clipped) / 2  # type: ignore[no-any-return]

    even = mean + deviation * np.sinh(np.linspace(-4, 4, TABLE_KNOTS // 2))
    knots = np.union1d(quantiles(np.linspace(0, 1, TABLE_KNOTS)), even)
    return attrs.evolve(feature, knots=knots, levels=level(knots), usual=float(level(median)))
