"""Thresholds of the eigensolvers, the low-rank factors and the choice of landmarks."""

#: What a shifted Cholesky adds to the diagonal, in turn, in units of each entry's rounding. The
#: last covers a matrix that was summed in float32.
CHOLESKY_EXTRA_SHIFTS = (4, 1e2, 1e4, 1e7, 1e10)

#: From this share of a matrix's eigenpairs on, LAPACK finds them all faster than only those.
EIGH_SUBSET_SHARE = 1 / 8
