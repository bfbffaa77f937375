"""Costs and thresholds of ridge, of streamed features, and of what all learners share."""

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
