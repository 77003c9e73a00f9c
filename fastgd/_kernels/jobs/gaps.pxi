# One pass that judges many Newton steps from one point: their costs, and the rows' duality gaps.

@cython.final
cdef class StepGaps(ScoringJob):
    """The outputs are those of the point and then those of each step."""

    cdef Loss loss
    cdef LossOptions options
    cdef Py_ssize_t width  # the outputs of one model

    cdef void run_tile(self, Rows rows, Coming coming, double* sums, Worker* worker) noexcept nogil:
        cdef Py_ssize_t index, i, stride = self.scores_stride, size = self.width * stride
        self.source.expect(coming, ceil_div(self.n_outputs, GROUP), 0, worker)
        cdef double* scores = self.score_tile(rows, worker).data
        cdef double* residual = scores + self.n_outputs * stride
        cdef double* dual = residual + size
        cdef double* moves
        cdef Lines lines = Lines(residual, self.width, rows.count, stride)
        cdef Batch batch = Batch(
            lines, dual + size, dual + 3 * size, dual + 3 * size + stride,
            0 if self.width > 1 else -1, &worker.ahead, sums, self.options,
        )
        lines.data = dual + 2 * size
        cdef Quadratic model = Quadratic(lines, batch.row_weights)
        self.read_targets(rows, batch.targets, stride)
        self.read_row_weights(rows, batch.row_weights)
        memcpy(residual, scores, 8 * size)
        run_loss(self.loss, batch)
        expand_at(model, scores, batch.curvature)
        for index in range(1, self.n_outputs // self.width):
            moves = scores + index * size
            model_residual(model, residual, moves, dual)
            for i in range(size):
                moves[i] += scores[i]
            batch.scores.data, batch.costs = moves, sums + 2 * index
            run_loss(self.loss, batch)
            sums[2 * index + 1] += rows_gap(batch, dual, self.loss)


def step_gaps(
    X, cnp.ndarray y not None, Loss loss, cnp.ndarray thetas not None, Py_ssize_t width, *,
    cnp.ndarray row_weights=None, cnp.ndarray shift=None, cnp.ndarray picks=None,
    cnp.ndarray offsets=None, double power=0.0, double floor=0.0,
):
    """A line for each step: the cost after it, and the rows' gap against its dual point.

    thetas has width columns for the point, and as many for each step from it.
    """
    cdef StepGaps job = StepGaps.__new__(StepGaps)
    cdef Py_ssize_t n_outputs = rows_of(thetas).length
    job.attach(source_of(X, picks, shift), y, row_weights)
    if job.targets.count != 1 or width < 1 or n_outputs % width or n_outputs < 2 * width:
        raise ValueError("the kernels expected one target, a point and whole steps")
    job.plan(n_outputs, None, False)
    job.add_offsets(offsets, width)
    job.loss, job.width, job.options = loss, width, LossOptions(power, floor)
    job.scratch_size += (4 * width + 2) * job.scores_stride
    job.source.row_work += 100.0 * n_outputs
    job.allocate_sums(padded(2 * n_outputs))
    job.load_weights(job.theta_table(aligned(thetas)))
    job.run(job, 1)
    return np.reshape([job.sums[i] for i in range(2, 2 * n_outputs // width)], (-1, 2))
