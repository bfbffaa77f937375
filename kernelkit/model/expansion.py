"""The function that a learner has fitted."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.fields import Fields, Group
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.wide import WideFactor
from kernelkit.kernels.binding import BoundKernel, BoundRows
from kernelkit.model.backend import CPU, Backend
from kernelkit.registry import register
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.threads import team
from kernelkit.tuning import SPARSE_PRODUCT_ROWS, WIDE_MOST_CENTRES, WIDE_OUTPUTS


@register("expansion")
@attrs.frozen(eq=False, slots=False)
class Expansion:
    """f(x) = Σᵢ cᵢ k(x, centreᵢ) + b, with a column of c for each output.

    Attributes
    ----------
    bound : the kernel, bound to the centres
    coefficients : c, dense or sparse
    intercept : b
    explicit : by its place in the kernel's sum, a linear term's weight on each of its columns.
        Such a term is taken as x·w, and not through c. If all terms are, there are no centres.
    labels : if c is sparse, a label for each centre such that those with one label have their
        values in the same few columns
    """

    bound: BoundKernel
    coefficients: Any
    intercept: Floats
    explicit: dict[int, Floats] = attrs.field(factory=dict)
    labels: Indices | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Expansion, attrs.astuple(self, recurse=False)  # without what is cached

    def __call__(self, table: Table, backend: Backend = CPU) -> Floats:
        """A row of outputs for each row."""
        if self._other_terms is None:
            outputs = np.zeros((len(table), len(self.intercept)))
        else:
            outputs = self._times_coefficients(backend.against(self._other_terms, table))
        if self.explicit:
            outputs += self._rows.linear_outputs(table, self.explicit)
        outputs += self.intercept
        return outputs

    def mean(self, table: Table, shares: Floats) -> Floats:
        """`shares @ self(table)`, without the outputs of each row."""
        mean = self.intercept
        if self._other_terms is not None:
            mean = mean + self._other_terms.both_ways(table)[1].matmul(shares) @ self.coefficients
        if self.explicit:
            mean = mean + self._rows.linear_outputs(table, self.explicit, shares[None])[0]
        return mean

    def terms(self) -> dict[str, Expansion]:
        """By name, the part of f that comes from each term of the kernel, up to a constant."""
        return {
            name: attrs.evolve(
                self,
                bound=self.bound.only(places),
                explicit={
                    place: self.explicit[place] for place in places if place in self.explicit
                },
            )
            for name, places in self.bound.named_places().items()
        }

    def save_fields(self) -> dict[str, Any]:
        explicit = [Group(term=place, weights=own) for place, own in self.explicit.items()]
        return attrs.asdict(self, recurse=False) | {"explicit": explicit}

    @classmethod
    def load_fields(cls, fields: Fields) -> Expansion:
        bound, intercept = fields.take("bound", BoundKernel), fields.floats("intercept", None)
        count, outputs = len(bound), len(intercept)
        fields.require(outputs, "intercept", "not be empty")
        labels = None if fields.is_null("labels") else fields.indices("labels", count)
        coefficients = fields.floats("coefficients", count, outputs, or_sparse=labels is not None)
        explicit = {}
        for each in fields.items("explicit", Fields):
            fields.require(isinstance(bound, BoundRows), "explicit", "go with rows as centres")
            place, width = bound.linear_term(each)
            explicit[place] = each.floats("weights", width, outputs)
        return cls(bound, coefficients, intercept, explicit, labels)

    def _times_coefficients(self, gram: Gram) -> Floats:
        count, centres = gram.shape
        if not sparse.issparse(self.coefficients):
            if min(count, len(self.intercept)) >= WIDE_OUTPUTS and centres <= WIDE_MOST_CENTRES:
                return WideFactor(self.coefficients).after_gram(gram)
            return gram.matmul(self.coefficients)
        if count < SPARSE_PRODUCT_ROWS:
            return (self._transposed @ gram.block().T).T  # type: ignore[no-any-return]
        return self._label_by_label(gram)

    @team()
    def _label_by_label(self, gram: Gram) -> Floats:
        outputs = np.zeros((len(self.intercept), len(gram)))
        for centres, columns, block in self._dense_blocks:
            outputs[columns] += gram.matmul(block, None, centres).T
        return outputs.T

    @property
    def _rows(self) -> BoundRows:
        assert isinstance(self.bound, BoundRows)  # as it must be, to have explicit terms
        return self.bound

    @cached_property
    def _other_terms(self) -> BoundKernel | None:
        """The kernel without its explicit terms, if that leaves anything."""
        if not self.coefficients.shape[0]:
            return None
        return self._rows.without(self.explicit) if self.explicit else self.bound

    @cached_property
    def _transposed(self) -> Any:
        return self.coefficients.T.tocsr()

    @cached_property
    def _dense_blocks(self) -> list[tuple[Indices, Indices, Floats]]:
        """For each label: its centres, the columns in which they have values, and those values."""
        assert self.labels is not None
        blocks = []
        for label in np.unique(self.labels):
            centres = np.flatnonzero(self.labels == label)
            own = self.coefficients[centres]
            columns = np.unique(own.indices)
            blocks.append((centres, columns, own[:, columns].toarray()))
        return blocks
