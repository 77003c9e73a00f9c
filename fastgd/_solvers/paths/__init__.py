"""Fits along a path of penalties. A single fit with an L1 penalty is a path of one."""
