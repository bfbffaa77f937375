"""Thresholds of the SVMs' solvers, and of the weights for large columns."""

#: Up to so many points, SMO reads the whole matrix about twice, so storing it pays sooner.
QP_SMALL_UP_TO = 700

#: Nanoseconds for one pass through the problems' matrices, from which SMO descends in float32.
#: Below that, testing and preparing the float32 operator takes longer than it saves.
QP_FLOAT32_FROM = 4e5

#: Beyond so many variables, a linear kernel's products X(YᵀV) pay for their calls to Python.
QP_BY_ENTRIES_UP_TO = 5000

#: SMO's first run gets so many nanoseconds, and the time of so many passes through its matrix. That
#: is enough for a well-conditioned problem.
QP_FIRST_BUDGET = 2e7
QP_FIRST_PASSES = 3

#: A problem is given up after so many nanoseconds plus so many passes, or after so many turns.
QP_TIME_LIMIT = 2e10
QP_MOST_PASSES = 500
QP_MOST_TURNS = 200

#: So many runs of SMO that stall at once make a turn of the interior-point method due.
QP_MOST_SMO_RUNS = 16

#: Each turn of the interior-point method is so much longer than the last. If the last gained more
#: than SMO, its size was enough: it grows less, and SMO gets only a share of its time.
QP_TURN_GROWTH = 2.0
QP_TURN_GROWTH_AFTER_WIN = 1.4
QP_SMO_SHARE_AFTER_LOSS = 0.1

#: A gap is the worst of many errors, each as large as the noise. So one within this many times the
#: noise may be all rounding, and gets only a few more turns.
QP_NOISY_GAP = 16
QP_MOST_NOISY_TURNS = 3

#: If so many turns on the whole problem have missed `tol` and the noise could be why, more won't
#: do.
QP_MOST_WHOLE_TURNS = 2

#: Float32 is left once its errors could pass for this share of the objective.
QP_FALSE_GAIN_SHARE = 0.2

#: A low-rank factor finds most of the bounds if what it leaves out moves residuals by less than
#: this.
QP_CLOSE_FACTOR = 100

#: So few explicit features always serve as the factor, whatever the time allows.
QP_FEW_FEATURES = 16

#: A turn on some of the variables is skipped if the free ones, or all those in doubt, are more than
#: these multiples of the size that it can afford: it would hold too many fixed.
QP_MOST_FREE = 0.8
QP_MOST_DOUBTFUL = 2

#: Such a turn takes so many variables for each that is in doubt, and some to spare, since others
#: leave their bounds as those move.
QP_SIZE_PER_DOUBTFUL = 3
QP_SPARE_SIZE = 200

#: A residual is computed afresh once updates may have left this much rounding in it.
QP_RESIDUAL_DRIFT = 1e-10

#: A problem with more than this share of the remaining work gets all threads to itself.
QP_ALONE_SHARE = 0.3

#: Beyond so many problems, most of a point's coefficients are zeros, so they are stored as sparse.
QP_DENSE_UP_TO = 10

#: If a fit ends worse than a constant, and that is within this share of the optimum, the constant
#: is returned. If it is further off, float64 has hidden what there is to learn, and the fit is
#: refused.
QP_NEARLY_OPTIMAL = 0.05

#: A fit that rounding has stopped is tried again, at a cost so low that the noise in its outputs is
#: at most this share of the targets' standard deviation.
QP_BEARABLE_NOISE = 1e-4

#: It is not if that takes less than this share of the cost, as for a polynomial of Unix seconds.
#: Such a fit would see the largest column alone, so an error that names it is of more use.
QP_LEAST_COST_SHARE = 1e-14

#: The learners' default `tol`, which suits residuals of about 1.
QP_USUAL_TOL = 1e-3

#: The usual number of steps of the interior-point method, with a dense and a low-rank matrix.
INTERIOR_DENSE_STEPS = 35
INTERIOR_LOW_RANK_STEPS = 60

#: Nanoseconds for each entry of the low-rank factor, which a step reads some 25 times.
INTERIOR_READING_COST = 10

#: The method gives up after twice its usual steps, or so many guesses at the active bounds.
INTERIOR_MOST_STEPS = 120
INTERIOR_MOST_FINISHES = 6

#: A step goes this share of the way to the nearest bound, so that the point stays inside.
INTERIOR_STEP_SHARE = 0.995

#: A pair of classes with up to so many points reads all of its matrix, and is solved on a stored
#: one. A compiled operator leaves less to gain from that.
PAIR_SMALL = 1024
PAIR_SMALL_IF_COMPILED = 300

#: The share of its matrix that a larger pair reads. Entries in float32 count half.
PAIR_READ = 0.5
PAIR_READ_IF_COMPILED = 0.25

#: Nanoseconds an entry, below which the compiled loop beats gathering from a stored matrix.
PAIR_BATCH_COST_FROM = 1.2

#: A one-class fit orders its start by this share of the points, but no fewer than so many.
ONE_CLASS_SAMPLE_SHARE = 1 / 8
ONE_CLASS_FEWEST_SAMPLED = 64

#: From so many points on, solving that sample first pays; and this multiple of `tol` will do for
#: it.
ONE_CLASS_SOLVED_SAMPLE_FROM = 2000
ONE_CLASS_SAMPLE_TOL = 100

#: The edge of a one-class region is moved outwards by this share of its level, and by so many times
#: the noise. That covers the rounding of a long sum in any order, and of distances from norms.
ONE_CLASS_MARGIN = 1e-13
ONE_CLASS_NOISE_MARGIN = 32

#: Columns are capped if one's sum of squares is so many times what is harmless. From there on, that
#: was at least as fast as the interior-point method on the uncapped problem.
LARGE_FROM = 1e3

#: Of the columns that float64 could handle uncapped, at most so many are capped. The time to
#: decompose them grows as the cube of their number.
LARGE_MOST_OPTIONAL = 400

#: So many large columns are capped even if their copies exceed `working_memory`.
LARGE_ALWAYS_AFFORDED = 64

#: A large column is a combination of the others if less than this share of its length is new in it.
#: The rounding of a sum of a few columns is well below that.
LARGE_COLLINEAR_CUTOFF = 1e-13

#: The first cap, as a multiple of the targets' scale. A step leaves about the inverse of it of the
#: error in the weights, and a larger cap slows SMO down.
PROXIMAL_FIRST_CAP = 100

#: Ridge's cap is at least this multiple of the rest of the kernel, so that each step gains a digit.
PROXIMAL_RIDGE_CAP = 10

#: The share of `tol` that the rounding of capped columns may take.
LARGE_ROUNDING_SHARE = 0.01

#: A direction's mismatch is measured against at least this share of all directions' sizes, since
#: the rounding of the others leaks into it.
LARGE_NEGLIGIBLE_DIRECTION = 2e-4

#: The weights count as equal to Φᵀβ at this mismatch: the rounding of a sum of many terms.
PROXIMAL_MATCH = 1e-12

#: The free variables are not moved along a direction in which they differ by less than this share:
#: the move would magnify rounding.
PROXIMAL_RANK_CUTOFF = 1e-9

#: The cap grows if a step leaves more than this share of the mismatch, unless the gap is already
#: within so many times `tol`: what is left is then SMO's own error.
PROXIMAL_SLOW = 1 / 30
PROXIMAL_NEAR = 10

#: The factor by which a step may raise the cap, and lower a row's weight in the penalty.
PROXIMAL_GROWTH = 100

#: Three or four steps are usual. Outputs of 10⁴⁰, as nanoseconds give a one-class fit, take twenty.
PROXIMAL_MOST_STEPS = 60

#: From outputs of this size on, a one-class fit's `tol` grows with them.
PROXIMAL_LARGE_OUTPUT = 1e3

#: Votes are counted on so many margins at once, but on no fewer rows than this, since each batch
#: has an overhead for each class. `working_memory` may lower both.
VOTE_MARGINS = 2**22
VOTE_FEWEST_ROWS = 256

#: The arrays of a batch's margins that can be alive at once, with one to spare.
VOTE_COPIES = 4

#: The table of pairs is kept for so many class counts, which is enough for a few models in turn.
VOTE_KEPT_COUNTS = 4

#: The share of the matrix that each fit of a path reads, by which storing it is judged.
PATH_SHARE_READ = 0.25

#: A coefficient above this share of its bound counts as on it, for the start of the next fit.
PATH_AT_BOUND_FROM = 0.999

#: A target whose standard deviation is so many times SVR's default cost is out of its reach.
SVR_FAR_TARGET = 100

#: A fit whose R² on its own rows is below this is nearly a constant.
SVR_POOR_SCORE = 0.25

#: A column dwarfs the faint part of a kernel from this ratio of their sums of squares on. Rounding
#: in the entries is then about 10⁻⁹ of that part, which is near kernel PCA's default `tol`.
LARGE_DWARFS_FROM = 1e7

#: The linear columns' faint part is this quantile of their sizes, so that a few rare ones don't
#: count.
LARGE_FAINT_QUANTILE = 0.1

#: At low rank, once a column dwarfs the faint part, all from this ratio on become explicit
#: features.
LARGE_EXPLICIT_FROM = 1e4

#: A linear kernel with up to so many columns offers them as explicit features. Decomposing more
#: takes longer than iterating does.
LINEAR_NARROW = 400

#: A wider linear term, such as one on hashed tokens, is not given a weight for each column.
LINEAR_WIDEST_TERM = 2**24

#: Entries × columns from which the compiled loop takes over from NumPy, where the formula counts as
#: so many more columns. The choice depends on sizes alone, never on what happens to be compiled, so
#: the same input always gives the same bits.
FUSED_FROM = 600_000
FUSED_FORMULA_COLUMNS = 16

#: With so few dense rows on one side, laying the other out for the loop takes longer than NumPy
#: does, until there is so many times more work.
FUSED_FEW_ROWS = 2
FUSED_FEW_ROWS_FACTOR = 20

#: Compiling takes time in proportion to a formula's steps. So a sum is cut into loops of the first
#: number of steps, and a single term with more than the second is left to NumPy.
FUSED_LOOP_STEPS = 120
FUSED_MOST_STEPS = 1000
