"""Training data: chunks of rows in memory or on Dask, and the design matrix of each."""
