"""Thresholds and priors for raw tables.

They were chosen on the tables in `tests/benchmarks/raw_tables.py`, which says which had no part.
"""

#: A column's kind is judged from at most so many of its distinct values.
TABLE_VALUES_INSPECTED = 1000

#: A column with at most so many distinct values loses little if it is read as categories.
TABLE_FEW_LEVELS = 12

#: So many different words may stand for a missing value in one column of numbers or dates.
TABLE_MOST_MISSING_WORDS = 3

#: If this share of a column's distinct values look like numbers or dates, it is meant to hold them.
TABLE_MOSTLY = 0.9

#: Strings are also read as text if more than this share of them are distinct.
TABLE_TEXT_DISTINCT_SHARE = 0.3

#: The quantiles at which a number's map has a knot. It has half as many more, evenly spread.
TABLE_KNOTS = 65

#: The share of each tail that has no part in a column's mean and deviation.
TABLE_TAIL = 0.01

#: The z-score that no number exceeds, however far out it lies.
TABLE_CLIP = 3.0

#: A column with a z-score above this also gets a linear term, which starts with this deviation for
#: all such columns, and goes on to this many times the farthest training value.
TABLE_LONG_TAIL = 4.5
TABLE_LINEAR_SCALE = 0.4
TABLE_LINEAR_REACH = 1.5

#: Two different categories start as far apart as two numbers that differ by so many deviations.
TABLE_MISMATCH = 1.5

#: The distances that the two terms start with between rows that differ by 1 in each feature.
TABLE_ROUGH_DISTANCE = 0.5
TABLE_SMOOTH_DISTANCE = 0.4

#: The weights that the two terms start with, beside targets of a variance of 1. A heavy and wide
#: smooth term is nearly linear. A few steps reach a lower loss from there than from equal weights.
TABLE_ROUGH_WEIGHT = 0.2
TABLE_SMOOTH_WEIGHT = 2.0

#: The weight that a column of text starts with.
TABLE_TEXT_WEIGHT = 0.25

#: Numbers are mixed only if they are few and the rows are many, since each pair is a parameter.
TABLE_MIXING_MOST_FEATURES = 20
TABLE_MIXING_LEAST_ROWS = 1000

#: How far mixing may move a column, in deviations, from so many rows on; with fewer, less far.
TABLE_MIXING_DEVIATION = 0.8
TABLE_MIXING_FULL_ROWS = 5000

#: The deviations of the prior on the logarithms of one scale, and of any other parameter.
TABLE_SCALE_DEVIATION = 1.2
TABLE_WEIGHT_DEVIATION = 2.0

#: Scales that are squared get this share of those deviations.
TABLE_SQUARED_SHARE = 0.6

#: The noise starts at this share of the targets' variance, and stays above this share of that.
TABLE_FIRST_NOISE = 0.25
TABLE_LEAST_NOISE = 4e-5

#: The rows in a batch. With fewer, Python's own work takes most of a step.
TABLE_BATCH_ROWS = 400

#: The steps of Adam for the function, and for the size of its errors. Each takes two batches.
TABLE_STEPS = 60
TABLE_SPREAD_STEPS = 20

#: Where the matrix is too large to store, the fit dwarfs those steps, so there are more of them.
TABLE_MORE_STEPS = 2

#: Batches are drawn for so many steps at once, since finding neighbours takes a pass over the rows.
TABLE_STEPS_A_DRAW = 10

#: Adam's step, in deviations of the prior, and how much of each running moment it keeps.
TABLE_STEP = 0.2
TABLE_MOMENTS = (0.8, 0.95)

#: A function of variance 1 gives log-odds of this deviation.
TABLE_LOGIT_DEVIATION = 2.0

#: A site moves by this share of the way to where one batch would put it.
TABLE_SITE_DAMPING = 0.7

#: The least curvature of a site, as a share of its squared slope. It bounds a wrong label's target.
TABLE_LEAST_CURVATURE = 0.05

#: Equal rows arose by chance if more than this share of their groups disagree in their targets.
TABLE_CHANCE_REPEATS = 0.02

#: Whole weights are written out as about so many rows at most, unless more rows were given.
TABLE_MOST_REPEATED_ROWS = 5000

#: The powers that are tried for the target. Where it has values that are not positive, its origin
#: lies this many mean deviations below the least.
TABLE_WARP_POWERS = (0.75, 0.5, 0.25, 0.0)
TABLE_WARP_SHIFT = 0.35

#: A warped value is trusted up to this share of the targets' range beyond the highest of them.
TABLE_WARP_MARGIN = 0.1

#: The errors that a warp is undone at, to find the mean.
TABLE_SMEARING_POINTS = 64

#: A target is clipped if it lies beyond the middle 96% by more than this many times their range.
TABLE_FAR_TARGET = 5.0

#: Where the link bends for targets of 0 and 1, and the slopes that its prior centres on. It is
#: steepest just above 0, as a logarithm is.
TABLE_SHARE_KNOTS = (0.0, 0.03, 0.1, 0.25, 0.5)
TABLE_SHARE_SLOPES = (8.0, 22.0, 11.0, 5.5, 3.0, 2.5)

#: Deviations of the prior on a link: for the logarithm of the ratio of two slopes that meet, for
#: that of the mean slope, and for a class's bias.
TABLE_LINK_BEND = 0.7
TABLE_LINK_DEVIATION = 2.0
TABLE_BIAS_DEVIATION = 3.0

#: The rows on which a warp is first chosen, and on which two likelihoods are compared.
TABLE_PILOT_ROWS = 700
TABLE_COMPARED_ROWS = 1500

#: Targets of 0 and 1 must have this share less loss than log-odds, since they overfit more.
TABLE_SHARES_MARGIN = 0.025

#: They are tried only if log-odds leave less than this share of the labels' entropy. They never won
#: where more was left, and they double the time.
TABLE_SHARES_ENTROPY = 0.65

#: The steps that they then get. After 60, a sharp boundary was still a matter of the seed.
TABLE_SHARES_STEPS = 100

#: The noise under which warps are first compared, beside a kernel of a variance of 1.
TABLE_PILOT_NOISE = 0.08

#: Up to so many rows the matrix is stored and factored, in 0.5 GiB.
TABLE_STORED_ROWS = 8000

#: At most so many of them are left out in turn, since all would take as long again as the fit.
#: Without a stored matrix, a fit on so many stands in for all, until the last.
TABLE_LEFT_OUT_ROWS = 3000

#: The rows that are held out of an iterative fit. They fix a coverage of 90% to within about 0.7%.
TABLE_HELD_OUT_ROWS = 2000

#: Past so many rows the function is built on landmarks, of which there are so many. On
#: 30,000 rows an exact fit takes over ten times as long as CatBoost.
TABLE_EXACT_ROWS = 20_000
TABLE_LANDMARKS = 4000

#: The tolerance of an iterative fit. The noise in the targets is far above it.
TABLE_TOLERANCE = 3e-3

#: The size of the errors is fitted on at most so many rows.
TABLE_SPREAD_ROWS = 2000

#: No root of an error's size is predicted to be below this share of the mean one.
TABLE_LEAST_SPREAD = 0.3

#: Errors are ranked among those of like predictions: in at most so many bins of so many rows.
TABLE_MOST_BINS = 8
TABLE_BIN_ROWS = 300

#: Columns are shuffled among at most so many rows to find their importance; fewer, down to the
#: least, where that would compare more than so many values.
TABLE_IMPORTANCE_ROWS = (16, 500)
TABLE_IMPORTANCE_VALUES = 1e10
