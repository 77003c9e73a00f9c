# The dual point of a Newton step, and the rows' part of the duality gap.
#
# A step moves the scores, and the loss's quadratic model says what the residuals become. Those are
# the dual point. docs/architecture.md derives the gap. All lines here have finite padding.

cdef double FADED_CURVATURE = 1e-25  # a row under it is lost in rounding, even with a code of 1e12


cdef struct Quadratic:
    Lines lines  # one output's weighted curvature, or the softmax's probabilities
    double* row_weights


cdef inline void expand_at(Quadratic model, double* scores, double* curvature) noexcept nogil:
    cdef Lines lines = model.lines
    memcpy(lines.data, scores if lines.count > 1 else curvature, 8 * lines.count * lines.stride)
    if lines.count > 1:
        apply_link(SOFTMAX, lines)


cdef void model_residual(
    Quadratic model, const double* residual, const double* moves, double* out
) noexcept nogil:
    """out = residual + the rows' Hessians times moves. NULL stands for a residual of 0."""
    cdef Lines lines = model.lines
    cdef Py_ssize_t i, output, at
    cdef Vec top, top_move, mean, p, change
    for i in range(n_vectors(lines)):
        top = top_move = mean = splat(0.0)
        # Measured from the likeliest class's move, nothing cancels in a row that is certain.
        for output in range(lines.count if lines.count > 1 else 0):
            p = load(lines.data + output * lines.stride + i * LANES)
            top_move = if_less(top, p, load(moves + output * lines.stride + i * LANES), top_move)
            top = larger(top, p)
        for output in range(lines.count if lines.count > 1 else 0):
            at = output * lines.stride + i * LANES
            mean = mean + load(lines.data + at) * (load(moves + at) - top_move)
        for output in range(lines.count):
            at = output * lines.stride + i * LANES
            change = load(lines.data + at) * (load(moves + at) - top_move - mean)
            if lines.count > 1:
                change = change * load(model.row_weights + i * LANES)
            store(out + at, load(residual + at) + change if residual else change)


cdef double rows_gap(Batch batch, const double* dual, Loss loss) noexcept nogil:
    """For a batch whose loss has run. It is infinite if the dual point may be infeasible."""
    cdef Py_ssize_t i, output, at
    cdef Vec miss, room, residual, total = splat(0.0)
    cdef double gap = 0.0
    for output in range(batch.scores.count):
        for i in range(n_vectors(batch.scores)):
            at = output * batch.scores.stride + i * LANES
            residual = load(batch.scores.data + at)
            miss = load(dual + at) - residual
            room = (
                load(batch.curvature + at) + load(batch.row_weights + i * LANES) * FADED_CURVATURE
                + larger(residual, -residual) * 1e-15 + 1e-290  # its rounding; and never 0
            )
            total = total + miss * miss / room
            if loss != SQUARED_LOSS:
                total = if_less(room, larger(miss, -miss), splat(INFINITY), total)
    add_lane_sums(&gap, &total, 1)
    return gap
