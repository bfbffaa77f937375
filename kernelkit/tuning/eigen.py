"""Thresholds of the eigensolvers, the low-rank factors and the choice of landmarks."""

#: What a shifted Cholesky adds to the diagonal, in turn, in units of each entry's rounding. The
#: last covers a matrix that was summed in float32.
CHOLESKY_EXTRA_SHIFTS = (4, 1e2, 1e4, 1e7, 1e10)

#: From this share of a matrix's eigenpairs on, LAPACK finds them all faster than only those.
EIGH_SUBSET_SHARE = 1 / 8

#: Rounding can make eigenvalues of up to this many times the diagonal's summed rounding.
EIGENVALUE_ROUNDING = 8

#: Beyond this share of a matrix's eigenpairs, the dense solver is faster than an iteration.
DENSE_EIGEN_SHARE = 1 / 12

#: The number of eigenpairs to find first, when a share of the trace is asked for.
EIGENPAIRS_FIRST_COUNT = 16

#: The rows of a matrix for which ARPACK is the fastest. Below the first number LAPACK is. Beyond
#: the second its cubic certificate pays only with more eigenpairs, and beyond the third never.
LANCZOS_FROM, LANCZOS_ALWAYS, LANCZOS_UP_TO = 120, 1000, 3000

#: The rows beyond `LANCZOS_ALWAYS` that each eigenpair pays for.
LANCZOS_ROWS_A_PAIR = 20

#: After so many restarts ARPACK gives way to the dense solver.
LANCZOS_MOST_RESTARTS = 30

#: Multiply-adds, over the order cubed, that a full eigendecomposition takes the time of.
EIGH_FLOPS = 6

#: Davidson's method gives up after so many passes through the matrix.
DAVIDSON_MOST_PASSES = 500

#: The passes that it gets in any case before the dense solver takes over.
DAVIDSON_SPARE_PASSES = 20

#: The Ritz pairs after the wanted ones that are refined too. They show the gap in the spectrum.
DAVIDSON_GUARDS = 2

#: A random vector holds less than this, over √n, of a given direction about one time in 100.
DAVIDSON_LEAST_OVERLAP = 0.01

#: The length of the noise on a given start vector: less than a sample's own error. A low-rank
#: factor's guesses are better, and get at least its square.
DAVIDSON_START_NOISE = 0.01

#: The low-rank factor may take this share of the time of one pass.
DAVIDSON_FACTOR_SHARE = 0.7

#: The most by which the preconditioner magnifies a direction near the Ritz value.
DAVIDSON_MOST_GAIN = 20

#: A spectrum is flat if the block's last Ritz value is above this share of the last wanted one.
DAVIDSON_FLAT_RATIO = 0.9

#: Above this share they lie in one cluster. A preconditioner would then fill the space with ever
#: more of the cluster's vectors, where plain residuals single out the one that stands above them.
DAVIDSON_CLUSTER_RATIO = 0.99

#: The passes that an iteration on a streamed covariance usually takes, and the most that it gets.
COVARIANCE_USUAL_PASSES, COVARIANCE_MOST_PASSES = 8, 40

#: How well, and in how many passes at most, the pilot sample's eigenvectors are found. They are
#: only a start, and the sample's own error is larger.
PILOT_EIGEN_TOL, PILOT_EIGEN_PASSES = 1e-3, 6

#: A feature adds no component if less than this share of its length is new in it.
PCA_FEATURE_CUTOFF = 1e-10

#: The points whose mean stands for that of all, in a matrix that is centred only roughly.
CENTRING_SAMPLE = 128

#: The pairs of steps that L-BFGS remembers, its most steps, and the most halvings of one.
LBFGS_MEMORY, LBFGS_MOST_STEPS, LBFGS_MOST_HALVINGS = 10, 500, 30

#: The pivots drawn at a time. Larger blocks suit BLAS, but more of their pivots are alike.
PIVOTS_FIRST_BLOCK, PIVOTS_LARGEST_BLOCK = 32, 160

#: The share of its residual that a pivot must keep beside the others in its block.
PIVOTS_KEPT_SHARE = 0.05

#: The sample that landmarks are chosen on has at least this many rows for each.
LANDMARK_CANDIDATES = 6

#: That sample may always hold this many numbers.
LANDMARK_SMALL_POOL = 2**22

#: The rows that show whether most lie outside the landmarks' span.
LANDMARK_SPAN_SAMPLE = 64

#: The landmarks whose residuals steer the draw of that sample. They cost a pass over all rows.
LANDMARK_SCOUTS = 100

#: The rows from which the landmarks' error is estimated.
LANDMARK_ERROR_SAMPLE = 4096

#: The most pivots among which the best are picked, which takes cubic time.
LANDMARK_SHORTLIST = 1200

#: The columns of one task, in the products among those pivots.
LANDMARK_PANEL = 128

#: About the kernel values from which the density of the rows is estimated.
LANDMARK_CROWD_SAMPLE = 2**20

#: A share of the trace that is next to nothing: below it, rounding would pick the best pivots.
LANDMARK_FAINT_SHARE = 1e-6

#: The share of k(x, x) that must be new in a landmark, to stand clear of rounding; and the same in
#: epsilons, for values that a user gives in a shorter type.
LANDMARK_LEAST_NEW, LANDMARK_LEAST_NEW_IN_EPSILONS = 1e-13, 16

#: A row is outside the landmarks' span if more than this share of k(x, x) is. A projection is
#: less exact than the factor that it comes from, so this is well above `LANDMARK_LEAST_NEW`.
LANDMARK_MISSED_SHARE = 1e-10


def davidson_block(count: int) -> int:
    """The Ritz pairs to hold. The spare ones widen the gap that sets the rate of convergence."""
    return count + DAVIDSON_GUARDS + count // 4


def davidson_capacity(block: int, wide: bool) -> int:
    """The vectors before a restart. Each pass decomposes them all, so wide pays only if needed."""
    return 10 * block + 40 if wide else min(10 * block + 40, 3 * block + 150)


def davidson_least_rank(block: int) -> int:
    """The rank of the factor, whatever it costs: enough for a preconditioner beside the guesses."""
    return min(6 * block, 2 * block + 100)


def covariance_block(count: int) -> int:
    """The columns of a product with a streamed covariance. More cost little, and save passes."""
    return count + 6 + count // 4


#: The rows on which float32 entries are compared with those in float64.
FLOAT32_SAMPLE = 64

#: The rows whose values show what precision a user's kernel has, or the norm of a matrix.
PRECISION_SAMPLE = 32

#: An α this many times the eigenvalues that a user's rounding makes keeps them out of the model.
RIDGE_CLEAR_OF_GIVEN_NOISE = 10
