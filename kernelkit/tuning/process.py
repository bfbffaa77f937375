"""Thresholds of the Gaussian process's posterior, and of Vecchia's preconditioner."""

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
