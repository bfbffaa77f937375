"""Records for scikit-learn's splitters: the arguments of the constructor, under its name."""

import inspect
import re
from typing import Any

import numpy as np
from sklearn import model_selection

from kernelkit.fields import FLAG, NONE, NUMBER, Fields, Unstorable
from kernelkit.storage.tree import Record


def _record(kind: type) -> Record:
    names = list(inspect.signature(kind).parameters)

    def fields(splitter: Any) -> dict[str, Any]:
        given = {name: _argument(splitter, name) for name in names}
        added = vars(splitter).keys() - vars(kind(**given)).keys()
        return given | dict.fromkeys(added, Unstorable("a splitter has no such attribute"))

    def build(fields: Fields) -> Any:
        kinds = (NONE, *NUMBER, *FLAG, np.random.RandomState, np.ndarray)
        # An argument that scikit-learn has added since the file was written keeps its default.
        return kind(**{name: fields.take(name, *kinds) for name in names if name in fields})

    in_snake_case = re.sub(r"\B(?=[A-Z])", "_", kind.__name__).lower()
    return Record(in_snake_case, (kind,), fields, build)


def _argument(splitter: Any, name: str) -> Any:
    if name == "n_splits" and hasattr(splitter, "n_repeats"):  # it has no attribute for that
        return splitter.get_n_splits() // splitter.n_repeats
    return getattr(splitter, name)


RECORDS = [
    _record(kind)
    for name, kind in vars(model_selection).items()
    if name in model_selection.__all__ and hasattr(kind, "split") and not name.startswith("Base")
]
