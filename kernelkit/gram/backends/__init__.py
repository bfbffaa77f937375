"""The ways to run a plan: with NumPy, in the compiled loop, or on a Dask cluster."""
