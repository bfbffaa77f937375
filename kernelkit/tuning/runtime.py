"""Thresholds of threads, memory and the Dask backend. Times are in nanoseconds on one core."""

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
