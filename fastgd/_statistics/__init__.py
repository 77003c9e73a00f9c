"""The sums that solvers ask of a chunk of rows."""
