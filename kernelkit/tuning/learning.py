"""Thresholds for derivatives, and for learning a kernel's parameters."""

#: Entries × (columns + 16) from which a derivative is compiled. The matrix itself is from there on.
DERIVATIVE_COMPILED_FROM = 600_000

#: A longer formula is differentiated by NumPy, since compiling takes time in proportion to it.
DERIVATIVE_MOST_STEPS = 300

#: About how many entries one task covers: enough to pay for its memory and for waking a thread.
DERIVATIVE_TASK_ENTRIES = 100_000

#: Pairs of steps and changes of gradient that are kept. An evaluation costs far more than they do.
QUASI_NEWTON_MEMORY = 40

#: No coordinate moves further in one step, so none leaps to where the kernel has faded to 0.
QUASI_NEWTON_LONGEST_STEP = 2.0

#: It stops only if the step before the last gained at most so many tolerances. One small step can
#: be the fault of a poor estimate of the curvature.
QUASI_NEWTON_LAST_GAIN = 5

#: A step is shortened at most so often, by a factor of 2 to 10 each time.
QUASI_NEWTON_MOST_TRIALS = 6

#: Each stage of learning has batches this many times as large as the stage before it.
LEARNING_GROWTH = 3

#: No stage has smaller batches, unless that is all the rows. Fewer say too little about a kernel.
LEARNING_LEAST_ROWS = 150

#: The number of batches in a stage before the last: both kinds, and work for four threads.
LEARNING_EARLY_BATCHES = 4

#: The gain in log-likelihood at which a stage before the last stops. Its optimum is only a start.
LEARNING_EARLY_TOLERANCE = 0.3

#: With no prior, the parts of a compound kernel trade off along valleys where steps gain little
#: long before the end: 2 units of log-likelihood on co2. So its tolerance is this much tighter.
LEARNING_COMPOUND_TOLERANCE = 0.02

#: The deviation of the prior in the stages before the last. It keeps a term or a column that a few
#: rows don't need from shrinking so far that it has no gradient left to come back with.
LEARNING_EARLY_PRIOR = 1.5

#: The prior is this many times as wide for a weight, the noise, a period or an offset.
LEARNING_WIDER_PRIOR = 3.0

#: The price, in log-likelihood, of the kernel's diagonal over the noise. Under a straight
#: trend, a kernel grows ever wider and taller for gains that vanish, until rounding spoils the fit:
#: from a ratio of about 1e10 on 200 rows. At a usual ratio, the price is too small to tell.
LEARNING_SIGNAL_PRICE = 1e-9

#: The noise starts at this share of the kernel's variance.
LEARNING_FIRST_NOISE = 0.1

#: Values taken from the data replace the given ones if they gain this much log-likelihood.
LEARNING_OTHER_START_GAIN = 3.0

#: A period is first looked for within this share of the given one, in so many steps either way.
LEARNING_PERIOD_RANGE = 0.15
LEARNING_PERIOD_STEPS = 40

#: A restart adds JUMP to the logarithms of the scales within NEAR of the largest. It goes on if
#: that costs less than LOSS in log-likelihood a row. For latitude and longitude in california, two
#: optima lie that far apart. The jump costs 0.005 from the smoother, and 0.08 from the other.
LEARNING_RESTART_JUMP = 1.3
LEARNING_RESTART_NEAR = 0.5
LEARNING_RESTART_LOSS = 0.02

#: The share of batches that are uniform. Being sparser than the rows, they favour long widths.
LEARNING_UNIFORM_SHARE = 0.25

#: The shares of the way back to its start that are tried for a parameter which has made a formula
#: indefinite. It overshoots by little, since the noise must make up for what is negative.
LEARNING_RETREATS = (0.01, 0.04, 0.15, 0.5, 1.0)

#: Neighbours are looked for among at most so many rows, which bounds the time that takes.
LEARNING_NEIGHBOUR_POOL = 200_000

#: More classes than this are represented by random points in so many dimensions.
LEARNING_MOST_OUTPUTS = 30

#: An error of this many robust standard deviations of the targets is gross. In 1% of the rows, it
#: would be as large a noise as all the rest of the targets' variance.
LEARNING_GROSS_ERROR = 10.0

#: A target that is under so many times its prediction, both from the median, is no gross error.
LEARNING_HEAVY_TAIL = 10.0

#: If the errors have a gap of this factor, with at most SHARE of the targets above it, those are
#: mistakes and no tail. A gross one then needs to be only SIZE deviations from the median, unless
#: its prediction is LEAN deviations the same way and over 1 / TAIL of it. Kept, 2% of targets that
#: were 8 deviations off took R² from 0.996 to 0.84.
LEARNING_ERROR_GAP = 2.5
LEARNING_APART_SHARE = 0.04
LEARNING_APART_SIZE = 3.0
LEARNING_APART_LEAN = 2.5
LEARNING_APART_TAIL = 6.0

#: Targets are judged under the noise learned so far, but no less than this share of the kernel's
#: variance, so that the inverse keeps its digits.
LEARNING_LEAST_JUDGING_NOISE = 1e-6

#: Extreme targets are judged beside at most so many ordinary rows.
LEARNING_WITNESS_ROWS = 1500

#: `LearnedKernel`'s prior deviation for the logarithm of a width or scale. It costs about one unit
#: of log-likelihood to shrink a useless column to a twentieth.
LEARNED_PRIOR = 2.0

#: `LearnedKernel` needs a good kernel and not the exact optimum, so it turns to batches sooner, and
#: has this tolerance, as `Effort` describes it.
LEARNED_WHOLE_ROWS = 2000
LEARNED_TOLERANCE = 0.05

#: The least noise, as a share of the kernel's variance. Less makes the learner slow to converge.
LEARNED_LEAST_NOISE = 1e-6
LEARNED_LEAST_CLASS_NOISE = 1e-3

#: A classifier's cost is this over the noise of its indicators. On three sets, SVC did best at
#: 0.1 to 3, and within 0.01 of its best from 1 to 3.
LEARNED_CLASS_COST = 2.0

#: A distance between targets, such as SVR's epsilon, in standard deviations of the noise.
LEARNED_TARGET_UNIT = 0.5

#: The likelihood's matrices are factored and inverted in panels of this width, which are about as
#: fast as LAPACK's own routines on one thread. Panels of 64 take half as long again.
LIKELIHOOD_PANEL = 160

#: `MultipleKernel` learns from up to so many samples of up to so many rows.
WEIGHTS_MOST_SAMPLES = 4
WEIGHTS_SAMPLE_ROWS = 1500

#: A few categories merge many rows into too few points for any term to pay its price. So repeated
#: rows count again, up to this number of rows.
WEIGHTS_REPEATS_UP_TO = 500

#: The price of a unit of a term's variance, in log-likelihood for each sample and target. Without
#: one, a term that looks like noise could take any share of the noise.
WEIGHTS_PRICE = 10.0

#: A term is dropped unless it adds this much log-likelihood, which chance seldom does.
WEIGHTS_FEE = 3.0

#: The least noise beside targets of variance 1; the most Newton steps; the gain at which they stop.
WEIGHTS_LEAST_NOISE = 1e-4
WEIGHTS_MOST_STEPS = 40
WEIGHTS_TOLERANCE = 0.05
