"""The settings of `learn_kernel`."""

from collections.abc import Collection
from typing import Any, NamedTuple


class Effort(NamedTuple):
    """How much work learning may take.

    Attributes
    ----------
    whole_rows : up to so many distinct rows, the last stage is the exact likelihood
    batch_rows, batches : past that, the size of the last stage's batches, and their most
    most_steps : for each stage
    tolerance : the gain in log-likelihood at which it stops, for each million entries of the
        matrices. So a small problem, whose steps are cheap, is solved more closely.
    restarts : whether to look for a second optimum, at larger scales for the columns that matter
    """

    whole_rows: int = 3000
    batch_rows: int = 1000
    batches: int = 16
    most_steps: int = 200
    tolerance: float = 0.025
    restarts: bool = False


class Options(NamedTuple):
    """What is learned, and how.

    Attributes
    ----------
    fixed : parameters of the kernel, or names of its parts, that keep their values
    noise : the noise's fixed variance for a row of weight 1, or `None` to learn it
    free_mean : whether the process has an unknown constant mean, or the mean 0
    relative : whether kernel and noise matter only up to a common factor, as for ridge
    prior : the deviation of a normal prior on the logarithm of each width and scale, about its
        start; `None` for the plain likelihood
    robust : whether targets that the other rows show to be wrong are replaced. The targets must
        then come from `robustly_standardized`.
    least_noise : the least noise, as a share of the kernel's variance
    """

    fixed: Collection[str] = ()
    noise: float | None = None
    free_mean: bool = True
    relative: bool = False
    prior: float | None = None
    robust: bool = False
    least_noise: float = 1e-9
    effort: Effort = Effort()
    seed: int = 0


def read_fixed(fixed: Any) -> list[str]:
    """The names in a user's `fixed`, which may be just one."""
    names = [fixed] if isinstance(fixed, str) else fixed
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"fixed must be a list of names of parameters, not {fixed!r}")
    return list(names)
