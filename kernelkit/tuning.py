"""Every cost estimate and threshold, with its reason.

A name starts with the method that it belongs to. Times are rough, in nanoseconds on one core; they
choose between methods, and change no result.
"""

# ==== The machine ====

#: One multiply-add inside a matrix product.
FLOP_COST = 0.03

#: Reading one float64 from main memory.
READ_COST = 0.5

#: Writing one float64 to memory that the system has yet to supply.
FIRST_TOUCH_COST = 8.0

# ==== Threads, memory and Dask ====

#: The order of matrix from which BLAS may use its own threads to factor it. They spin for a while
#: afterwards and take cores from ours, which a smaller job does not make up for.
THREADED_BLAS_FROM_ORDER = 1500

#: The order of the matrix-vector product that tests whether BLAS's threads each have a core.
#: OpenBLAS shares out a product of this size.
BLAS_TRIAL_ORDER = 300

#: How often that product is tried. The system needs a moment to move a woken thread to a free core.
BLAS_TRIAL_REPEATS = 6

#: The longest that it may take. We measured 0.01 ms on two cores, and 8 ms on a shared one.
BLAS_TRIAL_TIME = 1e6

#: Bytes up to which a job is not checked, since asking the system takes longer than a small job.
MEMORY_UNCHECKED_BYTES = 2**26

#: A shorter product is done before a round trip to the workers would be.
DASK_REMOTE_TIME = 6e7

#: A shorter task is not worth scheduling.
DASK_SHORTEST_TASK_TIME = 2e7

#: Dask can't stop a running task, so none should go on for long after Ctrl-C.
DASK_LONGEST_TASK_TIME = 1e9

#: Sending one entry of a block from a worker. Cheaper entries are computed on the client.
DASK_SENDING_COST = 20.0

#: How many columns of the matrix one round of SMO takes, discounted for float32.
DASK_SMO_ROUND_COLUMNS = 200

#: Arguments of more bytes are scattered, since each task would carry a copy through the scheduler.
DASK_TASK_ARGUMENT_BYTES = 2**21

#: How many results one task merges, and so the most that reach the client in a step.
DASK_MERGE_FAN_IN = 8

#: How often a step is tried while workers keep leaving.
DASK_STEP_TRIES = 5

#: About how many points one symmetric block of a shared product has.
DASK_POINTS_ON_A_LINE = 5000

# ==== Reading data, and Mercer's condition ====

#: A column is constant but for rounding if no value is further from its mean than this share of
#: it: 32 units of float64's last place. A plain sum of a thousand shares strays by about 10.
CONSTANT_COLUMN_FLOAT64 = 32 * 2.0**-52

#: The same for a column of float32 values. It allows only 8 units, since real columns come nearer
#: to float32's limit: at a latitude of 45°, these are 5 metres.
CONSTANT_COLUMN_FLOAT32 = 8 * 2.0**-23

#: Rounding each entry by a share ε moves an eigenvalue by at most ε‖K‖_F. This is that ε for our
#: own kernels, with room for the operations behind an entry.
MERCER_OUR_PRECISION = 1e3 * 2.0**-52

#: The same for a user's values, which may have been computed in float32.
MERCER_USERS_PRECISION = 2e-6

#: Of a large table, this many rows of each suspect kind join the sample that is tested: those with
#: the least and the greatest k(x, x), or the pairs at the least distance.
MERCER_SUSPECT_ROWS = 20

#: The side of the tiles in which a matrix is compared with its transpose. Two fit in 1 MB of cache.
SYMMETRY_TILE = 256

#: Rows are hashed and compared this many values at a time, so that the temporaries stay in cache.
DISTINCT_ROWS_VALUES_AT_ONCE = 2**16

#: Sparse rows with up to this many columns keep them all. Wider ones lose those that are empty.
SPARSE_COLUMNS_ALWAYS_KEPT = 256

# ==== SMO and the Gram operators ====

# SMO: threads

#: The time for all problems' matrices from which threads pay for being started.
SMO_THREADED_FROM = 6e5

#: Beside its matrix, a problem costs about as much as if it had this many more variables.
SMO_OVERHEAD_VARIABLES = 100.0

#: A problem gets all threads to itself if fewer than this many like it fill one thread's share of
#: the time. Solved beside the others, it would leave the other threads idle at the end.
SMO_PROBLEMS_A_THREAD = 2.5

#: Only products and blocks are shared out, so a small problem has no work for many helper threads.
SMO_VARIABLES_A_HELPER = 600

# SMO: the outer loop

#: The number of variables from which a problem is solved in stages, beginning with a sample.
#: Without stages, fits on 12,000 to 25,000 rows of a9a, cod-rna and ijcnn1 take a quarter longer.
SMO_STAGED_FROM = 6000

#: The sample is two neighbouring variables out of every so many.
SMO_SAMPLE_PERIOD = 16

#: The shares of the gap at which the sample's and the violators' stages end. The next stage brings
#: in variables that would undo a closer answer.
SMO_STAGE_GAP_SHARES = (0.25, 0.1)

#: A descent aims a little below its goal, so that the measurement after it usually passes.
SMO_GOAL_SHARE = 0.9

#: A problem that float32 descents have not solved after so many measurements needs float64.
SMO_MOST_FLOAT32_MEASUREMENTS = 8

#: The factor of safety on estimates of what float32 errors add up to.
SMO_FLOAT32_MARGIN = 4

#: A float32 residual is taken to be off by up to this many times any error that has been seen.
SMO_SEEN_ERROR_MARGIN = 8

#: The noise that updates may leave in exact residuals before those are computed afresh.
SMO_RESIDUAL_DRIFT = 1e-10

#: How far Σβ may drift, as a share of Σ|β|. Less than this is the rounding of the sum itself.
SMO_SUM_DRIFT = 1e-13

#: The time for starting and ending a descent, and its part for each variable.
SMO_DESCENT_COST = 1e4
SMO_DESCENT_VARIABLE_COST = 20

# SMO: active sets and working sets

#: Shrinking copies the whole active set, so it waits until this share of it can go.
SMO_SHRINK_FROM_SHARE = 1 / 32

#: A working set has this many variables for each unit of √n, within the two limits that follow. A
#: larger one means fewer passes over the active set, and slower pair steps.
SMO_WORKING_SET_PER_ROOT = 3
SMO_USUAL_WORKING_SETS = (128, 512)

#: It grows to the number of free variables, since those move together, but only up to this.
SMO_LARGEST_WORKING_SET = 1344

#: Its size is rounded to a multiple of this, the most points in a strip of the compiled loop.
SMO_WORKING_SET_UNIT = 64

#: An active set up to this many times as large is taken whole, which spares all products.
SMO_WHOLE_UP_TO = 1.5

#: The search for the best scores ends after so many bisections, or when only this share is missing.
SMO_BISECTIONS = 15
SMO_SELECTION_SLACK = 1 / 32

#: A working set that is part of the active set is left at this share of the gap, or after so many
#: steps a variable. Solving it further would be undone by the next one.
SMO_PART_GAP_SHARE = 0.2
SMO_PART_STEPS = 20

#: The same for one that is the whole active set. It then pays to shrink again.
SMO_WHOLE_GAP_SHARE = 0.01
SMO_WHOLE_STEPS = 100

#: The time for a pair step, and its part for each variable of the working set in float32.
SMO_STEP_COST = 30
SMO_STEP_VARIABLE_COST = 0.25

#: The time that shrinking and selecting take for each active variable.
SMO_ACTIVE_VARIABLE_COST = 5

# The spin pool

#: The work between two polls, at which Python sees Ctrl-C and draws the progress bar.
POOL_POLL_TIME = 2e7

#: The fewest spans for each thread between two polls, so that all finish at about the same time.
POOL_SPANS_A_THREAD = 8

#: How often a helper looks for work before it offers its core to other threads.
POOL_HELPER_SPINS = 2000

#: The same for the calling thread. It waits only for spans under way, so it is more patient.
POOL_CALLER_SPINS = 100_000

#: The least time for a span, which must outweigh handing it to another thread.
POOL_SPAN_TIME = 2e4

#: The time for each point of a span, beside its entries.
POOL_POINT_COST = 5

#: Below this time for an entry, computing one is as quick as copying its mirror image.
POOL_MIRROR_FROM_COST = 0.3

# The compiled loop

#: The times for a task: worth waking a thread for, and quick to interrupt.
LOOP_SHORTEST_TASK = 3e5
LOOP_LONGEST_TASK = 3e7

#: Between those times, work is cut into so many tasks, which keeps many threads evenly busy.
LOOP_USUAL_TASKS = 32

#: Work for fewer shortest tasks than this stays in one piece, on the calling thread.
LOOP_FEWEST_TASKS = 3

#: The times for an entry in float64: for the loop itself, for each dense column, for each addition
#: or the like in the formula, and for each other operation, such as `exp`.
LOOP_ENTRY_COST = 0.1
LOOP_COLUMN_COST = 0.025
LOOP_CHEAP_OPERATION_COST = 0.01
LOOP_OPERATION_COST = 0.5

#: In dense columns: a χ² column, which divides; a stored value of a sparse row; and such a row.
LOOP_CHI2_COLUMNS = 8
LOOP_SPARSE_VALUE_COLUMNS = 2
LOOP_SPARSE_ROW_COLUMNS = 8

#: How many times as fast the loop is in float32.
LOOP_FLOAT32_SPEEDUP = 2.5

#: The time for writing an entry to a block.
LOOP_WRITE_COST = 1.0

#: The times for using an entry's mirror image with one column of V: if the tile can be transposed,
#: and if it takes a sum across the lanes.
LOOP_TRANSPOSED_MIRROR_COST = 0.01
LOOP_SUMMED_MIRROR_COST = 0.1

#: The bytes for the panels of one group of points, so that they stay in the L2 cache.
LOOP_PANEL_BYTES = 2**18

#: A group has at most so many points, and there are at least so many groups: the square on the
#: diagonal of each is computed whole, even if it is symmetric.
LOOP_LARGEST_GROUP = 256
LOOP_FEWEST_GROUPS = 8

#: The share of the working memory for the sums that the tasks of a symmetric product keep apart.
LOOP_IMAGES_MEMORY_SHARE = 1 / 16

#: The number of rows whose median length tells usual rows from outliers, for the float32 error.
LOOP_LENGTH_SAMPLE = 64

#: The number of rows that a layout is chosen on. It changes the speed, never the result.
LAYOUT_SAMPLE_ROWS = 256

#: Rows are held as sparse if they have this many more columns than their values would cost.
LAYOUT_SPARSE_MARGIN = 16

#: Beyond so many columns, a distance comes from a dot product, which is one operation a column.
LAYOUT_DIFFERENCES_UP_TO = 24

#: From so many columns, a distance shares a dot product that the formula needs anyway.
LAYOUT_SHARING_FROM = 8

#: Norms cancel too often if rows' squared lengths are over this many times their squared distances.
LAYOUT_NEAR_ORIGIN = 8

#: The cells of the subsequence recursion for each lane of one task, and the time for an entry.
SUBSEQUENCE_TASK_CELLS = 5e6
SUBSEQUENCE_ENTRY_COST = 2000.0

#: Many strings at once make strips of like lengths, with little padding.
SUBSEQUENCE_TILE_SIDE = 2048

# The stored and the tiled operator

#: A task of a stored product reads so many entries for each column of V, up to so many columns, and
#: at least so many rows. A smaller one would not pay for its call of BLAS.
STORED_TASK_ENTRIES = 2**19
STORED_TASK_COLUMNS = 4
STORED_FEWEST_TASK_ROWS = 16

#: The allocator recycles arrays of up to so many entries, so they have no first touch.
STORED_RECYCLED_ENTRIES = 2**21

#: Copying whole rows and then picking columns beats picking entries, from this share of columns.
STORED_WHOLE_ROWS_FROM = 1 / 4

#: A product reads all entries, or whole rows, if it needs this share of them. Picking is slower.
STORED_READ_ALL_FROM = 1 / 8

#: An entry that takes this long is stored however few passes are expected.
STORED_ALWAYS_FROM_COST = 100.0

#: The share of the working memory that a stored matrix may take; the solver needs the rest.
STORED_MEMORY_SHARE = 0.75

#: The side of a NumPy tile, which bounds its temporary arrays. Each primitive adds some, so a tile
#: shrinks for more primitives than the second number, down to a side of the third.
TILED_SIDE = 512
TILED_USUAL_PRIMITIVES = 8
TILED_SMALLEST_SIDE = 32

#: The time for an entry with NumPy, to which each step of the formula adds a nanosecond.
TILED_ENTRY_COST = 10.0

# ==== The SVMs' other solvers, and large columns ====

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

# ==== Ridge, and what all learners share ====

# Conjugate gradients

#: The most steps with one preconditioner. It caps the work on a problem that float64 can't solve.
CG_MOST_STEPS = 2000
#: After so many steps, a residual that their second half has hardly lowered has stalled.
CG_STALLED_AFTER = 200
#: Products in float32 stay true until about this share of a residual is left.
CG_FLOAT32_REACH = 1 / 3e3
#: A descent in float32 must cut the true residual by this factor, or float64 takes over.
CG_FLOAT32_GAIN = 8
#: Steps to reach the default `tol`, for each unit of √(condition number): ½ ln(2/tol).
CG_STEPS_PER_ROOT = 7
#: Nanoseconds that each right-hand side adds to an entry of a product.
CG_COLUMN_COST = 0.05
#: Nanoseconds of Python in a step.
CG_STEP_OVERHEAD = 2e5

# Ridge

#: Up to so many rows, Cholesky takes less time than setting an iteration up.
RIDGE_ALWAYS_DIRECT = 800
#: Nanoseconds to write, centre and shift an entry before Cholesky.
RIDGE_ENTRY_HANDLING_COST = 6
#: What an iteration is taken to need before its spectrum is known: steps, and its factor's rank.
RIDGE_USUAL_STEPS, RIDGE_USUAL_RANK = 25, 600
#: Passes through the matrix, by which storing it is judged: for each Cholesky factor (to form it
#: and to check the result), and for an iteration (half of its steps, as they may be in float32).
RIDGE_DIRECT_PASSES, RIDGE_ITERATIVE_PASSES = 3, 12
#: Steps that may refine the result of an exact inverse. More would only chase rounding.
RIDGE_REFINEMENT_STEPS = 4
#: Nanoseconds for the whole matrix, from which float32 repays its test and its second loop.
RIDGE_FLOAT32_FROM = 1e7
#: The largest ratio among the α that one Cholesky factor serves; Lanczos's steps grow with it.
RIDGE_BAND_WIDTH = 1e5
#: The most steps of that Lanczos run, whose vectors are all kept.
RIDGE_LANCZOS_STEPS = 400
#: An α that is this many times the matrix's rounding can share a decomposition with others.
RIDGE_CLEAR_OF_ROUNDING = 1e4
#: The α within this factor share a low-rank preconditioner, which saves a factoring for each.
RIDGE_SHIFT_SPACING = 30
#: A feature of which less than this share is new counts as a combination of the others.
RIDGE_FEATURE_CUTOFF = 1e-13

# Ridge on streamed features

#: The sizes of sample to choose from, in rows for each feature.
FALKON_SAMPLE_FACTORS = (4, 6, 8, 12, 16, 24, 32, 64)
#: Random directions along which leverage is estimated. Sampling needs it only roughly.
FALKON_PROBES = 8
#: The part of the chances that is spread evenly, for rows whose leverage the probes have missed.
FALKON_EVEN_SHARE = 0.2
#: Float32 is used if it is off by less than this share; each descent then gains a factor of 30.
FALKON_FLOAT32_ERROR = 0.03
#: The most steps, each of which is a pass over all rows.
FALKON_MOST_STEPS = 300
#: The ratio of error to residual that is aimed at first. It holds for curvatures from ½ up.
FALKON_USUAL_MARGIN = 2.0

# Streamed features

#: Nanoseconds to write a kernel value to a block and read it twice.
HOLDING_COST = 3.0
#: The values in such a block, so that it stays in the cache.
STREAMED_BLOCK_ENTRIES = 2**18
#: The fewest rows in a batch of a sample, below which a batch's overhead shows.
SAMPLE_BATCH_ROWS = 1024
#: A batch holds about this many kernel values, within these bounds on its rows: enough to fill the
#: compiled loop, and few enough that all threads get some.
BATCH_KERNEL_VALUES, BATCH_ROWS = 2**24, (4096, 2**15)
#: The rows of a pilot sample besides the landmarks: as many again, and these.
PILOT_EXTRA_ROWS = 500
#: Choosing the landmarks fills this share of the progress bar.
LANDMARKS_SHARE_OF_TIME = 0.25
#: Passes through the matrix that kernel PCA is taken to need, by which storing it is judged.
PCA_USUAL_PASSES = 5
#: Scores that differ by less than this share are tied, so that rounding does not pick a sign.
PCA_NEAR_TIE = 1e-5

# Dask

#: A part of the rows has at most so many values, and so many batches: soon over after Ctrl-C.
DASK_PART_VALUES, DASK_PART_BATCHES = 2**22, 32
#: Nanoseconds for one round of tasks, there and back.
DASK_ROUND_TRIP = 3e7
#: Nanoseconds to read a value of a Dask array again, in each pass.
DASK_REREADING_COST = 27
#: The share of the workers' memory up to which an array's blocks are kept between passes. Workers
#: that are short of memory spill to disk, or die trying; reading again is safer.
DASK_KEPT_SHARE = 0.25

# Fitted functions

#: A linear term's column is centred if its mean is this many standard deviations from 0. Such a
#: column is nearly full, so sparse rows stay sparse.
RECENTRED_FROM = 4
#: From so many outputs and rows on, and up to so many centres, BLAS on stored blocks is faster.
WIDE_OUTPUTS, WIDE_MOST_CENTRES = 160, 10_000
#: The columns of one product with BLAS there. Each skips the zeros at the foot of its own columns.
WIDE_PANEL = 256
#: Its blocks hold about so many entries, to stay in the cache; but a deep factor gets more rows, up
#: to so many, or BLAS would spend its time reading the factor.
WIDE_BLOCK_ENTRIES, WIDE_BLOCK_ROWS = 2**18, 1024
#: Under so many new rows, sparse coefficients are applied as they are, and not class by class.
SPARSE_PRODUCT_ROWS = 8
#: An array of more values than this, if it needs converting, is predicted on in batches.
CONVERTED_WHOLE = 2**20
#: Such a batch gives about so many outputs, and has at least so many rows.
PREDICT_BATCH_OUTPUTS, PREDICT_BATCH_ROWS = 2**22, 2048
#: The training rows over which `explain` takes its means. They only set the level of each share.
EXPLAIN_MEAN_ROWS = 2000
#: The values that the descent to pre-images holds at once, for all the steps of a formula.
PREIMAGE_ENTRIES = 2**23
#: That descent ends at steps this short, in standard deviations of a column.
PREIMAGE_STEP_TOLERANCE = 1e-7

# Advice

#: The rows on which a fit's scales are looked at. Advice needs them only roughly.
ADVICE_ROWS = 64
#: A term whose values are at least this large is blamed when a fit does not converge.
ADVICE_LARGE_VALUE = 1e3
#: A column with this share of a default width's variance hides the others.
ADVICE_DOMINANT_SHARE = 0.99
#: A fit that scores this well on its training rows needs no advice on scales.
ADVICE_GOOD_SCORE = 0.9
#: The rows on which that score is taken.
ADVICE_SCORED_ROWS = 500

# Saving

#: A wide linear fit keeps weights in place of its rows if they are no more numbers than the rows
#: hold, or than this (32 MB). Many outputs on very sparse rows would otherwise take far more room.
LINEAR_WEIGHTS_ALWAYS_KEPT = 2**22

# ==== Logistic regression ====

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

# ==== Eigensolvers, low-rank factors and landmarks ====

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

# ==== The Gaussian process's posterior, and Vecchia's preconditioner ====

#: A cluster depends on this share of all rows, within these bounds. More save steps, whose time
#: grows with the square of the rows, but building the factor takes time in their own square.
VECCHIA_NEIGHBOUR_SHARE, VECCHIA_NEIGHBOURS = 1 / 20, (160, 2000)
#: The rows in a cluster, as a share of its neighbours.
VECCHIA_CLUSTER_SHARE = 1 / 10
#: The most rank of the low-rank part, as a share of the rows: in float64, and in float32. Float32
#: goes with a large shift, where the rank saves the most steps.
VECCHIA_RANK_SHARE = (1 / 100, 1 / 16)
#: It may always have this rank.
VECCHIA_ALLOWED_RANK = 200
#: The low-rank part stops growing when what it leaves is under this share of the shift.
VECCHIA_SMALL_REST = 1e-3
#: It is held in float32 if that rounds the matrix by less than so many times the shift.
VECCHIA_FLOAT32_SHIFTS = 10
#: A shift of less than so many times the matrix's rounding would leave it singular.
VECCHIA_LEAST_SHIFT = 20
#: A cluster is held in float32 if that moves the preconditioned matrix by less than this.
VECCHIA_FLOAT32_ERROR = 1e-3
#: The kernel values among which one task looks for nearest rows.
VECCHIA_TASK_ENTRIES = 2**20
#: The tasks that share a product with the sparse factor. Each holds a whole result.
VECCHIA_SUMS = 4

#: A new row's iteration starts from its nearest rows: so many, and at most this share of all.
#: Solving for them then takes less time than a step does.
POSTERIOR_NEIGHBOURS, POSTERIOR_NEIGHBOUR_SHARE = 1000, 1 / 16
#: The new rows that iterate side by side: enough that computing the kernel is a small part of it.
POSTERIOR_COLUMNS = 64
#: About how many arrays of that many columns are held at once.
POSTERIOR_ARRAYS = 16
#: The kernel values that one task solves a Cholesky factor for, and the fewest new rows in it.
POSTERIOR_TASK_ENTRIES, POSTERIOR_TASK_ROWS = 2**19, 128
#: The most steps for a variance or a likelihood. It caps the work where float64 is not enough.
POSTERIOR_MOST_STEPS = 300
#: A variance is taken to be too large by so many times rᵀM⁻¹r, the excess if M were the matrix.
#: On real tables it has been up to about 1.
POSTERIOR_EXCESS_MARGIN = 2
#: Rounding is taken to move a variance by so many times its usual size.
POSTERIOR_ROUNDING_MARGIN = 8
#: Random vectors behind an estimated log-determinant. Its error falls with their root.
POSTERIOR_PROBES = 14
#: The share of its squared residual that each is left with. Its quadrature is about as exact.
POSTERIOR_PROBE_TOL = 1e-5

# ==== The search, and a sum's weights ====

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

# ==== Derivatives, and learning a kernel ====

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
LEARNING_COMPOUND_TOLERANCE = 0.002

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

# ==== Raw tables ====
# These were chosen on tables in `tests/benchmarks/raw_tables.py`, which says which had no part.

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

#: The same for a continuous target, which chance hardly ever repeats. Fewer are edited copies.
TABLE_CHANCE_REPEATS_CONTINUOUS = 0.5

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
