# The fused pass: for each tile of rows, while it is in cache, the scores of all outputs and then
# either predictions, or the loss and its gradient. X is read once and no m x k array is made.

cdef class RowJob(Job):
    """A job over the tiles of a source, with a buffer of sums for each block."""

    cdef Source source
    cdef Strided targets, row_weights
    cdef double* sums
    cdef Py_ssize_t sums_size, sums_stride

    cdef int attach(self, Source source, cnp.ndarray y, cnp.ndarray row_weights) except -1:
        self.source = source
        self.buffers.append((y, row_weights))
        self.targets = columns_beside(source, y, "y")
        self.row_weights = columns_beside(source, row_weights, "row_weights")
        if self.row_weights.count > 1:
            raise ValueError("row_weights must be one column")
        return 0

    cdef int allocate_sums(self, Py_ssize_t size) except -1:
        self.sweep_work = self.source.row_work * self.source.n_rows
        cdef double as_doubles = 8.0 * self.source.row_values * self.source.n_rows
        cdef double n_bytes = max(self.source.n_bytes, min(as_doubles, MOST_COPY_BYTES))
        self.plan_blocks(self.source.n_tiles(), 8.0 * size / (n_bytes + 1.0))
        self.sums = allocate(self.buffers, self.n_blocks, size)
        self.sums_size = self.sums_stride = size
        return 0

    cdef void run_tile(self, Rows rows, Coming coming, double* sums, Worker* worker) noexcept nogil:
        pass

    cdef void run_block(self, Py_ssize_t block, Worker* worker) noexcept nogil:
        cdef Py_ssize_t n_streams = self.source.n_streams, tile_rows = self.source.tile_rows
        cdef Py_ssize_t first = block * self.source.n_tiles() // self.n_blocks
        cdef Py_ssize_t n_tiles = (block + 1) * self.source.n_tiles() // self.n_blocks - first
        cdef Py_ssize_t turn, index, stream = 0, front = first, spread = n_tiles // n_streams
        cdef Coming coming = Coming(0, spread * tile_rows)
        cdef double* sums = self.sums + block * self.sums_stride
        clear(sums, self.sums_size)
        for turn in range(n_tiles):
            if not self.goes_on(worker, self.source.row_work * tile_rows):
                return
            index = front + stream * spread if turn < n_streams * spread else first + turn
            coming.first = (front + 1) * tile_rows + stream * tile_rows // STREAMS
            self.run_tile(self.source.tile(index), coming, sums, worker)
            stream += 1
            if stream == n_streams:
                stream, front = 0, front + 1

    cdef bint add_up(self, Worker* caller) noexcept nogil:
        """Sweep, and leave the totals in the first block's sums. False if the job was stopped."""
        cdef Py_ssize_t block, i
        cdef double* totals = self.sums
        cdef double* sums
        if not self.sweep(caller):
            return False
        self.source.end_sweep()
        for block in range(1, self.n_blocks):
            sums = totals + block * self.sums_stride
            for i in range(self.sums_size // LANES):
                store(totals + i * LANES, load(totals + i * LANES) + load(sums + i * LANES))
        return True

    cdef void lead(self, Worker* caller) noexcept nogil:
        self.add_up(caller)

    cdef void read_row_weights(self, Rows rows, double* out) noexcept nogil:
        cdef Py_ssize_t i
        if self.row_weights.data:
            widen(part_of_lines(self.row_weights, rows.first, rows.count), out, 0)
        else:
            for i in range(ceil_div(rows.count, LANES)):
                store(out + i * LANES, splat(1.0))
        for i in range(rows.count, padded(rows.count)):
            out[i] = 0.0


cdef class ScoringJob(RowJob):
    """A job that starts each tile with its scores.

    Weights, and sums of their shape, are a section: the biases, then the source's own layout.
    """

    cdef Py_ssize_t n_outputs, section_size, scores_stride
    cdef double* weights
    cdef Table scale  # if it has data, the columns of X count as multiplied by it

    cdef int plan(self, Py_ssize_t n_outputs, cnp.ndarray scale, bint repeated) except -1:
        self.source.plan(n_outputs, repeated)
        self.n_outputs = n_outputs
        self.section_size = padded(n_outputs) + self.source.weights_size
        self.scores_stride = line_stride(self.source.tile_rows)
        self.scratch_size = self.source.scratch_size + n_outputs * self.scores_stride
        self.weights = allocate(self.buffers, 1, self.section_size)
        clear(self.weights, self.section_size)
        if scale is not None:
            scale = aligned(scale)
            self.buffers.append(scale)
            self.scale = table_of(scale, self.source.n_columns, 1)
        return 0

    cdef inline Table coefficients(self, double* section) noexcept nogil:
        return self.source.as_weights(section + padded(self.n_outputs))

    cdef void copy_coefficients(self, Table source, Table out) noexcept nogil:
        """Copy outputs x columns entries. The scale serves the weights and the gradient alike."""
        cdef Py_ssize_t output, j, n_columns = self.source.n_columns
        cdef Table scale = self.scale
        for output in range(self.n_outputs):
            for j in range(n_columns):
                out.data[j * out.step] = source.data[j * source.step] * (
                    scale.data[j * scale.stride] if scale.data else 1.0
                )
            source.data += source.stride
            out.data += out.stride

    cdef void load_weights(self, Table theta) noexcept nogil:
        """From (n + 1) x k entries, bias first."""
        cdef Py_ssize_t output
        for output in range(self.n_outputs):
            self.weights[output] = theta.data[output * theta.step]
        self.copy_coefficients(
            Table(theta.data + theta.stride, theta.step, theta.stride),
            self.coefficients(self.weights),
        )

    cdef void save_section(self, double* section, Table theta) noexcept nogil:
        cdef Py_ssize_t output
        for output in range(self.n_outputs):
            theta.data[output * theta.step] = section[output]
        self.copy_coefficients(
            self.coefficients(section), Table(theta.data + theta.stride, theta.step, theta.stride)
        )

    cdef inline Table theta_table(self, cnp.ndarray theta) except *:
        return table_of(theta, self.source.n_columns + 1, self.n_outputs)

    cdef inline Lines score_tile(self, Rows rows, Worker* worker) noexcept nogil:
        cdef double* data = worker.scratch + self.source.scratch_size
        cdef Lines scores = Lines(data, self.n_outputs, rows.count, self.scores_stride)
        cdef Py_ssize_t output, i
        cdef Vec bias
        for output in range(scores.count):
            bias = splat(self.weights[output])
            for i in range(padded(rows.count) // LANES):
                store(scores.data + output * scores.stride + i * LANES, bias)
        self.source.add_scores(rows, self.coefficients(self.weights).data, scores.data, worker)
        return scores


cdef inline void check_scores(double* check, Lines scores) noexcept nogil:
    """A NaN or an infinity in X or the weights reaches the scores, and from them the check."""
    cdef Py_ssize_t output
    for output in range(scores.count):
        check_finite(check, scores.data + output * scores.stride, scores.length)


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
    cnp.ndarray picks=None, bias=None,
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
        job.copy_coefficients(Table(weights.data, 0, weights.stride), job.coefficients(job.weights))
        job.weights[0] = bias
    out = new_array(job.source.n_rows, job.n_outputs)
    job.link, job.out = link, <double*>cnp.PyArray_DATA(out)
    job.run(job, 1)
    return out, job.sums[0] == 0.0


cdef enum Section:
    GRADIENT
    CURVATURE_SUMS
    CURVATURE_SQUARES


@cython.final
cdef class FusedPass(ScoringJob):
    """Sums over the rows of (X[picks] - shift) * scale of a loss and its derivatives.

    y has a column for each output, or holds class numbers, with output c for first_class + c.
    repeated allows a copy of a small X. A block's sums are the costs and a finiteness check, then
    the gradient and, with curvature, the other two Sections.
    """

    cdef Loss loss
    cdef Py_ssize_t first_class, costs_size
    cdef bint has_curvature, wants_cost, wants_gradient, wants_curvature
    cdef Table row_curvature  # if it has data, the curvature goes here and is not summed

    def __cinit__(
        self, X, cnp.ndarray y not None, Loss loss, *, Py_ssize_t n_outputs=1,
        Py_ssize_t first_class=-1, bint repeated=False, cnp.ndarray row_weights=None,
        cnp.ndarray shift=None, cnp.ndarray scale=None, bint curvature=False,
        cnp.ndarray picks=None,
    ):
        if not 0 <= loss < N_LOSSES:
            raise ValueError(f"the kernels have no loss number {loss}")
        self.attach(source_of(X, picks, shift), y, row_weights)
        if n_outputs < 1 or self.targets.count != (n_outputs if first_class < 0 else 1):
            raise ValueError(f"y has {self.targets.count} columns for {n_outputs} outputs")
        self.plan(n_outputs, scale, repeated)
        self.loss, self.first_class, self.has_curvature = loss, first_class, curvature
        self.scratch_size += (1 + self.targets.count + curvature * n_outputs) * self.scores_stride
        self.costs_size = padded(n_outputs + 1)
        self.allocate_sums(self.costs_size + (3 if curvature else 1) * self.section_size)

    cdef void want(self, bint cost, bint gradient, bint curvature) noexcept nogil:
        self.wants_cost, self.wants_gradient, self.wants_curvature = cost, gradient, curvature
        self.sums_size = self.costs_size + (gradient + 2 * curvature) * self.section_size

    cdef inline double* section(self, double* sums, int index) noexcept nogil:
        return sums + self.costs_size + index * self.section_size

    cdef void run_tile(self, Rows rows, Coming coming, double* sums, Worker* worker) noexcept nogil:
        cdef Py_ssize_t n_products = 1 + self.wants_gradient + 2 * self.wants_curvature
        self.source.expect(
            coming, n_products * ceil_div(self.n_outputs, GROUP),
            0 if self.loss == SQUARED_LOSS else self.n_outputs * LOSS_READS, worker,
        )
        cdef Batch batch = self.batch(rows, self.score_tile(rows, worker), &worker.ahead, sums)
        if self.wants_cost:
            check_scores(sums + self.n_outputs, batch.scores)
        if self.loss == SMOOTHED_LOG_LOSS:
            if self.wants_cost:
                smoothed_log_cost(batch)
            if self.wants_gradient:
                sigmoid_residual(batch)
        elif self.loss == LOG_LOSS:
            log_loss(batch)
        elif self.loss == SOFTMAX_LOSS:
            softmax_loss(batch)
        elif self.loss == SQUARED_LOSS:
            squared_loss(batch)
        if self.row_curvature.data:
            batch.scores.data = batch.curvature
            copy_lines(batch.scores, from_entry(self.row_curvature, 0, rows.first))
            return
        if self.wants_gradient:
            self.add_section(rows, batch.scores.data, sums, GRADIENT, worker)
        if self.wants_curvature:
            self.add_section(rows, batch.curvature, sums, CURVATURE_SUMS, worker)
            self.add_section(rows, batch.curvature, sums, CURVATURE_SQUARES, worker)

    cdef inline Batch batch(
        self, Rows rows, Lines scores, Lookahead* ahead, double* costs
    ) noexcept nogil:
        cdef Py_ssize_t line
        cdef Batch batch = Batch(scores, NULL, NULL, NULL, self.first_class, ahead, costs)
        batch.row_weights = scores.data + scores.count * scores.stride
        batch.targets = batch.row_weights + scores.stride
        if self.wants_curvature:
            batch.curvature = batch.targets + self.targets.count * scores.stride
        if self.wants_cost or self.loss != SMOOTHED_LOG_LOSS:
            self.read_row_weights(rows, batch.row_weights)
        for line in range(self.targets.count):
            clear(batch.targets + line * scores.stride + padded(rows.count) - PADDING, PADDING)
        widen(part_of_lines(self.targets, rows.first, rows.count), batch.targets, scores.stride)
        return batch

    cdef inline void add_section(
        self, Rows rows, double* factors, double* sums, Section index, Worker* worker
    ) noexcept nogil:
        cdef double* section = self.section(sums, index)
        cdef bint squared = index == CURVATURE_SQUARES
        cdef Py_ssize_t output
        for output in range(self.n_outputs):
            add_sum(section + output, factors + output * self.scores_stride, rows.count, 1.0)
        self.source.add_gradient(rows, factors, self.coefficients(section).data, squared, worker)

    cdef int sweep_at(self, cnp.ndarray theta, bint cost, bint gradient, bint curvature) except -1:
        if curvature and not self.has_curvature:
            raise ValueError("this pass was made without room for the curvature")
        self.load_weights(self.theta_table(theta))
        self.want(cost, gradient, curvature)
        return self.run(self, 1)

    cdef double mean_cost(self, Py_ssize_t output, double lam) noexcept nogil:
        """The tutorial's cost: the sum of the losses and the L2 penalty, over the rows."""
        cdef Table weights = from_entry(self.coefficients(self.weights), output, 0)
        cdef double squares = 0.0
        cdef Py_ssize_t j
        for j in range(self.source.n_columns if lam else 0):
            squares += weights.data[j * weights.step] * weights.data[j * weights.step]
        return (
            self.sums[output] + self.sums[self.n_outputs] + 0.5 * lam * squares
        ) / self.source.n_rows

    cdef void take_mean_gradient(self, double lam) noexcept nogil:
        """Turn the summed gradient into that of mean_cost."""
        cdef double* gradient = self.section(self.sums, GRADIENT)
        cdef double* weights = self.weights
        cdef double per_row = 1.0 / self.source.n_rows
        cdef Py_ssize_t i, n_biases = padded(self.n_outputs)
        for i in range(n_biases):
            gradient[i] *= per_row
        for i in range(n_biases, self.section_size):
            gradient[i] = (gradient[i] + lam * weights[i]) * per_row

    def means(self, cnp.ndarray theta not None, double lam, *, bint cost, bint gradient):
        """The first output's mean cost, NaN unless all was finite, and the (n + 1, k) gradient."""
        self.sweep_at(theta, cost, gradient, False)
        cdef double value = self.mean_cost(0, lam) if cost else 0.0
        if not gradient:
            return value, None
        self.take_mean_gradient(lam)
        check_finite(&value, self.section(self.sums, GRADIENT), self.section_size)
        check_finite(&value, self.weights, self.n_outputs)
        out = new_array(self.source.n_columns + 1, self.n_outputs)
        self.save_section(self.section(self.sums, GRADIENT), self.theta_table(out))
        return value, out

    def row_curvatures(self, cnp.ndarray theta not None):
        """The k x m weighted second derivatives of the rows' losses by their scores."""
        out = new_array(self.n_outputs, self.source.n_rows)
        self.row_curvature = table_of(out, self.n_outputs, self.source.n_rows)
        try:
            self.sweep_at(theta, False, False, True)
        finally:
            self.row_curvature.data = NULL
        return out

    def totals(self, cnp.ndarray theta not None, *, bint curvature=False):
        """The Totals at theta."""
        cdef double cost = 0.0
        cdef int index
        self.sweep_at(theta, True, True, curvature)
        add_sum(&cost, self.sums, self.n_outputs + 1, 1.0)
        sections = []
        for index in range(3 if curvature else 1):
            sections.append(new_array(self.n_outputs, self.source.n_columns + 1).T)
            self.save_section(self.section(self.sums, index), self.theta_table(sections[index]))
        return Totals(cost, *sections)
