"""Thresholds of reading data, and of testing Mercer's condition."""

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
