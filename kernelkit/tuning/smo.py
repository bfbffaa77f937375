"""Costs and thresholds of SMO, the spin pool, the compiled loop and the stored and tiled operators.

Times are rough, in nanoseconds on one core.
"""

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
