"""Costs and thresholds of logistic regression."""

# Newton's method

#: The most steps for one C. It caps the work on a problem that float64 can't solve.
NEWTON_MOST_STEPS = 200
#: The share of its decrement that an inexact step may miss. The error then falls tenfold a step.
NEWTON_SHORTFALL = 0.01
#: The loss is so near its quadratic over such a change in log-odds that no line search is needed.
NEWTON_SAFE_CHANGE = 0.01
#: The line search gives up on a step after halving it so often.
NEWTON_MOST_HALVINGS = 60
#: A gain under this share of the objective is lost in its rounding.
NEWTON_OBJECTIVE_ROUNDING = 1e-14
#: The steps that may gain less than that and be no shorter than the last. A row with one wild
#: value takes a few such steps before it lets go of that column's weight.
NEWTON_IDLE_STEPS = 8
#: A fit has failed, however short its steps, if this share of a gradient's terms does not cancel.
NEWTON_LARGEST_IMBALANCE = 0.1
#: The first C is at most that at which the weighted kernel has this trace.
NEWTON_EASY_SIZE = 1e4
#: From there C grows by this factor, whenever a step has changed the log-odds by less than that.
NEWTON_COST_FACTOR, NEWTON_STAGE_TOL = 10.0, 1.0
#: C stops growing once rounding moves the log-odds by this much; the fit would only get worse.
NEWTON_LARGEST_NOISE = 1e-3
#: The most steps of conjugate gradients in one run.
NEWTON_CG_STEPS = 500
#: The scaled features that are held at once for the Hessian: enough for full-speed products.
NEWTON_HESSIAN_TASK_ENTRIES = 2**20
#: Nanoseconds to bring an entry of the Hessian from its pairs of classes to Cholesky.
NEWTON_HESSIAN_ENTRY_COST = 20

# Steps for a coefficient on each row

#: Passes through the matrix that a fit is taken to need, by which storing it is judged.
NEWTON_PASSES = 25
#: Nanoseconds for an entry, under which computing half of a large matrix beats reading all of it.
NEWTON_STORED_FROM_COST = 2.0
#: The most runs for one step. Each aims lower, by the decrement that the last has found.
NEWTON_CG_ROUNDS = 4
#: Steps of conjugate gradients that a larger factor saves, for each unit of √(condition number).
NEWTON_STEPS_PER_ROOT = 2.0
#: The largest ratio of a row's residual to its curvature, for each unit of its log-odds.
NEWTON_LARGEST_RESPONSE = 1e3

# Steps for a weight on each feature

#: The most columns of a linear kernel that are decomposed. That takes the cube of their number.
NEWTON_LINEAR_WIDTH = 400
#: The order of the Hessian that is factored at first. It grows where that saves time.
NEWTON_FIRST_ORDER = 512
#: It is formed on so many rows for each weight, and on no fewer than these.
NEWTON_SAMPLE_FACTOR, NEWTON_FEWEST_SAMPLED = 8, 5000
