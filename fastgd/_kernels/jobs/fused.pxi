# The fused pass: for each tile of rows, while it is in cache, the scores of all outputs, the loss
# and its gradient. X is read once and no m x k array is made.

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
    cdef LossOptions options
    cdef Py_ssize_t first_class, costs_size
    cdef bint has_curvature, wants_cost, wants_gradient, wants_curvature
    cdef Table row_curvature  # if it has data, the curvature goes here and is not summed

    def __cinit__(
        self, X, cnp.ndarray y not None, Loss loss, *, Py_ssize_t n_outputs=1,
        Py_ssize_t first_class=-1, bint repeated=False, cnp.ndarray row_weights=None,
        cnp.ndarray shift=None, cnp.ndarray scale=None, bint curvature=False,
        cnp.ndarray picks=None, cnp.ndarray offsets=None, double power=0.0, double floor=0.0,
    ):
        if not 0 <= loss < N_LOSSES:
            raise ValueError(f"the kernels have no loss number {loss}")
        self.attach(source_of(X, picks, shift), y, row_weights)
        if n_outputs < 1 or self.targets.count != (n_outputs if first_class < 0 else 1):
            raise ValueError(f"y has {self.targets.count} columns for {n_outputs} outputs")
        self.plan(n_outputs, scale, repeated)
        self.add_offsets(offsets, n_outputs)
        self.options = LossOptions(power, floor)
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
        else:
            run_loss(self.loss, batch)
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
        cdef Batch batch = Batch(
            scores, NULL, NULL, NULL, self.first_class, ahead, costs, self.options
        )
        batch.row_weights = scores.data + scores.count * scores.stride
        batch.targets = batch.row_weights + scores.stride
        if self.wants_curvature:
            batch.curvature = batch.targets + self.targets.count * scores.stride
        if self.wants_cost or self.loss != SMOOTHED_LOG_LOSS:
            self.read_row_weights(rows, batch.row_weights)
        self.read_targets(rows, batch.targets, scores.stride)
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
        for j in range(self.source.n_dense if lam else 0):
            squares += weights.data[j] * weights.data[j]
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

    def costs(self, cnp.ndarray theta not None):
        """That of each output; NaN unless all scores were finite."""
        self.sweep_at(theta, True, False, False)
        return np.array([self.sums[i] + self.sums[self.n_outputs] for i in range(self.n_outputs)])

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
        if curvature and isinstance(self.source, FrameSource):
            levels = slice(1 + self.source.n_dense, None)
            sections[CURVATURE_SQUARES][levels] = sections[CURVATURE_SUMS][levels]
        return Totals(cost, *sections)
