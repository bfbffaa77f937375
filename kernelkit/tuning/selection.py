"""Thresholds of the search, and of learning a sum's weights."""

#: A target is wrong if its leave-one-out residual is this many standard deviations. Gaussian noise
#: gets there once in 16,000 rows. Equal errors hide each other once they are 1 / 4² of the rows.
OUTLIER_RESIDUAL = 4.0

#: At most this share of the targets is replaced. More would be a heavy tail, not a few mistakes.
OUTLIER_MOST_SHARE = 0.1

#: The noise of the Gaussian process that looks for wrong targets, beside a kernel of variance 1.
#: It is low enough to follow a narrow peak, and high enough not to bend to one row.
OUTLIER_NOISE = 0.1
