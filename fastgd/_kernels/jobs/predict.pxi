# Predictions: the scores of each tile, and their link.

@cython.final
cdef class Prediction(ScoringJob):
    cdef Link link
    cdef double* out

    cdef void run_tile(self, Rows rows, Coming coming, double* sums, Worker* worker) noexcept nogil:
        cdef Py_ssize_t output, i, n_outputs = self.n_outputs
        cdef double* out = self.out + rows.first * n_outputs
        self.source.expect(coming, ceil_div(n_outputs, GROUP), 0, worker)
        cdef Lines scores = self.score_tile(rows, worker)
        check_scores(sums, scores)
        apply_link(self.link, scores)
        if n_outputs == 1:
            memcpy(out, scores.data, rows.count * sizeof(double))
            return
        for output in range(n_outputs):
            for i in range(rows.count):
                out[i * n_outputs + output] = scores.data[output * scores.stride + i]


def predict(
    X, cnp.ndarray theta not None, Link link, *, cnp.ndarray shift=None, cnp.ndarray scale=None,
    cnp.ndarray picks=None, bias=None, cnp.ndarray out=None,
):
    """link(((X[picks] - shift) * scale) @ theta[1:] + theta[0]), and whether the scores are finite.

    If a number is given as bias, theta is flat and has no entry for it.
    """
    cdef Prediction job = Prediction.__new__(Prediction)
    cdef Table weights
    theta = aligned(theta)
    job.source = source_of(X, picks, shift)
    job.plan(rows_of(theta).length, scale, False)
    job.allocate_sums(PADDING)
    if bias is None:
        job.load_weights(job.theta_table(theta))
    else:
        weights = table_of(theta, job.source.n_columns, 1)
        job.copy_coefficients(Table(weights.data, 0, weights.stride), job.weights, False)
        job.weights[0] = bias
    if out is None:
        out = new_array(job.source.n_rows, job.n_outputs)
    elif not (table_of(out, job.source.n_rows, job.n_outputs).data and cnp.PyArray_ISCARRAY(out)):
        raise ValueError("out must be writable and in C order")
    job.link, job.out = link, <double*>cnp.PyArray_DATA(out)
    job.run(job, 1)
    return out, job.sums[0] == 0.0
