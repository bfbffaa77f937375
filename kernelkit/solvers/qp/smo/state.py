"""What compiled SMO knows of the problem in hand. A thread reuses it for its next problem."""

from kernelkit.gram.compiled import CompiledMatrix
from kernelkit.runtime.jit.records import Callee, Doubles, Flags, Integers, Reals, Record, Singles
from kernelkit.runtime.jit.spin_pool import SpinPool


class Variables(Record):
    """All variables of the problem."""

    size: int = 0
    total: float = 0.0  # Σβ, which is fixed
    points: Integers  # each variable's row of K
    targets: Doubles
    lower: Doubles
    upper: Doubles
    rounding: Doubles  # the exact operator's `rounding()`, from which the gap's noise comes
    beta: Doubles
    # Residuals are updated only between descents, so each array comes with the β that it is for.
    residual: Doubles  # the best that is known, from float32 or float64
    residual_at: Doubles
    exact_residual: Doubles  # from float64 alone; NaN where it was not needed
    exact_at: Doubles
    marked: Flags  # the residuals to update next
    marked_variables: Integers
    marked_points: Integers


class ActiveSet(Record):
    """The variables that a descent has not shrunk away, side by side, with up-to-date residuals."""

    size: int = 0
    top: float = 0.0  # the highest residual of those that can rise
    bottom: float = 0.0  # the lowest residual of those that can fall
    free: int = 0  # how many are on neither bound
    round: int = 0  # how many working sets this descent has selected
    variables: Integers  # each one's place in `Variables`
    points: Integers
    residual: Doubles
    # Subtracting one of these from a score rules variables out, with no branch in the loop.
    no_rise: Doubles  # infinite at the upper bound, and otherwise 0
    no_fall: Doubles  # infinite at the lower bound, and otherwise 0
    entered: Doubles  # the round in which each last entered the working set
    scores: Singles
    selected: Flags


class WorkingSet(Record):
    """The active variables that pair steps may move. `Reals` are in the descent's float type."""

    size: int = 0
    padded: int = 0  # the size, filled up to whole vectors with variables that can't move
    stride: int = 0  # from one row of `block` to the next
    block: Reals  # K among these variables
    places: Integers  # each one's place in the `ActiveSet`, in ascending order
    points: Integers
    beta: Doubles
    lower: Doubles
    upper: Doubles
    diagonal: Reals
    residual: Reals
    no_rise: Reals
    no_fall: Reals


class Change(Record):
    """A sparse change Δβ, summed by point, and the product K·Δβ by which residuals fall."""

    size: int = 0
    has_repeats: bool = False  # whether neighbouring variables may share a point, as in SVR
    points: Integers
    amounts: Doubles
    distinct_points: Integers
    product: Doubles


class Solver(Record):
    """The matrices, the sets of variables, and how far the outer loop has come."""

    pool: SpinPool  # it also counts the time spent on the problem
    exact: CompiledMatrix
    descent: CompiledMatrix  # in float32, or `exact` itself
    float32_error: float  # of a usual entry of `descent`; 0 if it is `exact`
    point_errors: Doubles  # the entry (i, j) may be off by the product of these for i and j
    take_steps: Callee  # the inner loop, compiled for the float type of `descent`
    tol: float
    variables: Variables
    active: ActiveSet
    working: WorkingSet
    change: Change

    budget: float = 0.0  # nanoseconds
    stage: int = 0  # which variables the next descent starts with
    steps: int = 0
    at_zero: bool = False  # β is still 0, so the residuals are the targets
    stuck: bool = False  # the last descent could not move
    gap: float = 0.0  # these five are the fields of `Measures`
    noise: float = 0.0
    intercept: float = 0.0
    edge: float = 0.0
    objective: float = 0.0
    measurements: int = 0  # how often the gap has been measured in float64
    previous_gap: float = 0.0  # at the measurement before the last
    measured_gap: float = 0.0  # at the last
    drift: float = 0.0  # the noise that updates have left in the exact residuals
    squared_distance: float = 0.0  # ‖β − exact_at‖²
    error_factor: float = 0.0  # a float32 residual is within this times its point's error
