"""The compiled backend: vectorised numba loops that never leave the processor's caches."""
