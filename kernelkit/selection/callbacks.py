"""Telling scikit-learn's callbacks about the tasks of a search, as `GridSearchCV` does."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

from kernelkit.runtime import sklearn_internals


class Task(NamedTuple):
    """A part of a search's fit. Its `context` is `None` if the search has no callbacks."""

    search: Any
    context: Any = None

    def subtask(self, name: str, **settings: Any) -> "Task":
        """A part of this task. The `settings` are those of `CallbackContext.subcontext`."""
        if self.context is None:
            return self
        return Task(self.search, self.context.subcontext(task_name=name, **settings))

    @contextmanager
    def running(self, estimator: Any = None, **data: Any) -> Iterator[None]:
        """Call the hooks around a block, and lend the callbacks to the `estimator` that it fits.

        `data` may hold X, y and metadata, or functions that give them on demand.
        """
        if self.context is None:
            yield
            return
        takes_them = hasattr(estimator, "set_callbacks")
        with self.context.propagate_callback_context(estimator) if takes_them else nullcontext():
            self.context.call_on_fit_task_begin(estimator=self.search, **data)
            try:
                yield
            finally:
                self.context.call_on_fit_task_end(estimator=self.search, **data)


def run_as_task(search: Any, subtasks: int, fit: Callable[[Task], None]) -> None:
    """Call `fit` with the task of the whole fit, between the callbacks' setup and teardown."""

    def with_context(search: Any) -> None:
        fit(Task(search, sklearn_internals.callback_context(search, subtasks)))

    if sklearn_internals.has_callbacks(search):  # so scikit-learn is 1.9 or later
        importlib.import_module("sklearn.callback").with_callbacks(with_context)(search)
    else:
        fit(Task(search))


def metadata_of(params: dict[str, Any]) -> dict[str, Any] | None:
    """What the hooks get to see of a fit's keywords."""
    return {"sample_weight": params["sample_weight"]} if "sample_weight" in params else None
