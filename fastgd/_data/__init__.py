"""Training data, in memory or on Dask, and the sums that solvers ask of it."""
