# The whole of a kernel module. Each instruction set has a stub that includes this file.

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.math cimport INFINITY, copysign, fabs, log, sqrt
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy, memmove, memset
from libcpp.algorithm cimport partial_sort
from libcpp.atomic cimport atomic
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import os

import numpy as np

from fastgd._kernels import threads
from fastgd._kernels.totals import Totals

cnp.import_array()
cnp.import_ufunc()

include "simd/vector.pxi"
include "simd/elementary.pxi"
include "simd/lookahead.pxi"
include "runtime/arrays.pxi"
include "linalg/convert.pxi"
include "jobs/targets.pxi"
include "linalg/products.pxi"
include "linalg/updated_factor.pxi"
include "losses/losses.pxi"
include "losses/deviances.pxi"
include "losses/dual.pxi"
include "runtime/team.pxi"
include "runtime/job.pxi"
include "sources/source.pxi"
include "sources/dense.pxi"
include "sources/sparse.pxi"
include "sources/frame.pxi"
include "jobs/rows.pxi"
include "jobs/scores.pxi"
include "jobs/predict.pxi"
include "jobs/fused.pxi"
include "jobs/gaps.pxi"
include "jobs/descent.pxi"
include "jobs/gram.pxi"
include "jobs/cholesky.pxi"
include "jobs/factorize.pxi"
include "jobs/ufunc.pxi"
include "proximal/working_set.pxi"
include "proximal/model.pxi"
include "proximal/active_set.pxi"
include "proximal/sparse_gram.pxi"
include "proximal/coordinate_descent.pxi"
include "proximal/optimality.pxi"
include "proximal/newton.pxi"

# Plain integers: converting a Python enum would be a visible share of a small call.
globals().update({
    "SQUARED_LOSS": SQUARED_LOSS,
    "LOG_LOSS": LOG_LOSS,
    "SMOOTHED_LOG_LOSS": SMOOTHED_LOG_LOSS,
    "SOFTMAX_LOSS": SOFTMAX_LOSS,
    "BINOMIAL_LOSS": BINOMIAL_LOSS,
    "TWEEDIE_LOSS": TWEEDIE_LOSS,
    "TWEEDIE_IDENTITY_LOSS": TWEEDIE_IDENTITY_LOSS,
    "IDENTITY": IDENTITY,
    "SIGMOID": SIGMOID,
    "SOFTMAX": SOFTMAX,
    "NORMALISED_SIGMOID": NORMALISED_SIGMOID,
})
