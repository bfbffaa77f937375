"""Thresholds of the search, and of learning a sum's weights."""

#: A target is wrong if its leave-one-out residual is this many standard deviations. Gaussian noise
#: gets there once in 16,000 rows. Equal errors hide each other once they are 1 / 4² of the rows.
OUTLIER_RESIDUAL = 4.0

#: At most this share of the targets is replaced. More would be a heavy tail, not a few mistakes.
OUTLIER_MOST_SHARE = 0.1

#: The noise of the Gaussian process that looks for wrong targets, beside a kernel of variance 1.
#: It is low enough to follow a narrow peak, and high enough not to bend to one row.
OUTLIER_NOISE = 0.1

#: The rows among which a search with no grid measures distances and variances. A median of their
#: 20,000 pairs is close enough for steps that double a value.
SEARCH_FEW_ROWS = 200

#: The rows on which it resolves a kernel, and among which it looks for each row's nearest.
SEARCH_MANY_ROWS = 5000

#: The places of the widths that are always scanned. At 0, γ is 1 over the median squared distance.
#: With many columns, these span all distances.
SEARCH_FIRST_WIDTHS = (-1, 1, 3)

#: The step between the places that are scanned beyond those: a factor of 2.8 in length. With one
#: column there may be 20 places to cover.
SEARCH_FAR_STEP = 3

#: The share of the pairs that lie within the data's extent. The rest may be a few stray rows.
SEARCH_EXTENT_QUANTILE = 0.95

#: A distance below this share of the median is taken for rounding, as between equal phases.
SEARCH_SAME_DISTANCE = 1e-12

#: The places of the costs in the scan. A high C is slow, so it is left to the later moves.
SEARCH_FIRST_COSTS = range(0, 9, 2)

#: The places of the penalties in the scan, and those around the best that each new kernel gets.
#: Ridge solves for many α in the time of two.
SEARCH_FIRST_PENALTIES = range(-2, 8)
SEARCH_EXTRA_PENALTIES = range(-3, 5)

#: The lowest and highest place of a cost or a penalty, and how many places any other parameter may
#: move from its centre or its far places. They end a drift along a plateau.
SEARCH_COST_LIMITS = (-12, 13)
SEARCH_REACH = 14

#: The most rounds of moves in all, and with long steps. Two are kept for the short steps.
SEARCH_MOST_ROUNDS = 14
SEARCH_MOST_LONG_ROUNDS = 12

#: A round must gain this many standard errors of the score. Less is noise, and may lead to slow
#: fits.
SEARCH_LEAST_GAIN = 0.1

#: Fits that need no whole matrix run side by side up to this many rows. A larger one keeps the
#: threads busy by itself.
SEARCH_SIDE_BY_SIDE_ROWS = 30_000

#: A search keeps a distance or a dot product that takes this many nanoseconds an entry. A cheaper
#: one is computed again in less time than NumPy takes to gather it and apply the formula.
SHARED_PRIMITIVE_LEAST_COST = 25.0

#: Fewer columns can't cost that much.
SHARED_PRIMITIVE_FEWEST_COLUMNS = 100
