"""Solvers. They reach the data through fastgd._data and the kernels."""
