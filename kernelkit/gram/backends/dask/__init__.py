"""The backend on Dask. Nothing imports this package until a user asks for it."""
