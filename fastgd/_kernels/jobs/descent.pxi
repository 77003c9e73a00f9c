# The fixed-step loops. Each runs whole, update included, without the GIL.

cdef enum:
    REPORT_EVERY = 100
    WATCHED_STEPS = 50  # at the end of a logistic run; chaotic runs overshoot well within this


@cython.final
cdef class LogisticDescent(Routine):
    """Steps of size alpha on the mean cost of a fused pass over dense X."""

    cdef FusedPass job
    cdef double lam, alpha
    cdef int64_t n_steps
    cdef object report
    cdef double* last_gradient
    cdef double* overshoots

    def __cinit__(self, FusedPass job not None, double lam, double alpha):
        self.job, self.lam, self.alpha = job, lam, alpha

    def run(self, cnp.ndarray theta not None, int64_t n_steps, report):
        """Return the new theta, and for each output how often its last steps overshot.

        report(step, costs), unless None, is called before every hundredth update. The run ends
        early, with a theta that is not finite, once a gradient is not finite.
        """
        cdef FusedPass job = self.job
        self.n_steps, self.report = n_steps, report
        self.last_gradient = allocate(job.buffers, 1, job.section_size)
        clear(self.last_gradient, job.section_size)
        overshoots = np.zeros(job.n_outputs)
        self.overshoots = <double*>cnp.PyArray_DATA(overshoots)
        job.load_weights(job.theta_table(theta))
        job.run(self, n_steps)
        out = new_array(job.source.n_columns + 1, job.n_outputs)
        job.save_section(job.weights, job.theta_table(out))
        return out, overshoots

    cdef void lead(self, Worker* caller) noexcept nogil:
        cdef int64_t step
        cdef Py_ssize_t output
        cdef double finite_check = 0.0
        cdef double* gradient = self.job.section(self.job.sums, GRADIENT)
        for step in range(self.n_steps):
            self.job.want(self.report is not None and step % REPORT_EVERY == 0, True, False)
            if not self.job.add_up(caller):
                return
            self.job.take_mean_gradient(self.lam)
            for output in range(self.job.n_outputs):
                finite_check += gradient[output] * 0.0
                if step >= self.n_steps - WATCHED_STEPS:
                    self.watch(output, gradient)
            if self.job.wants_cost and finite_check + self.job.sums[self.job.n_outputs] == 0.0:
                self.report_costs(step)
            self.update(gradient)
            if finite_check != 0.0:
                return

    cdef inline void update(self, const double* gradient) noexcept nogil:
        cdef Py_ssize_t output, j, n_columns = self.job.source.n_columns
        cdef double* weights = self.job.weights
        cdef double alpha = self.alpha
        for output in range(self.job.n_outputs):
            weights[output] -= alpha * gradient[output]
        weights += padded(self.job.n_outputs)
        gradient += padded(self.job.n_outputs)
        for output in range(self.job.n_outputs):
            for j in range(n_columns):
                weights[j] -= alpha * gradient[j]
            weights += self.job.source.weights_stride
            gradient += self.job.source.weights_stride

    cdef void watch(self, Py_ssize_t output, double* gradient) noexcept nogil:
        """Count a step after which the gradient points back with nearly all of its old length."""
        cdef double* now = from_entry(self.job.coefficients(gradient), output, 0).data
        cdef double* before = from_entry(self.job.coefficients(self.last_gradient), output, 0).data
        cdef double bias = self.last_gradient[output]
        cdef double agreement = bias * (gradient[output] + 0.9 * bias)
        cdef Vec old, sums = splat(0.0)
        cdef Py_ssize_t at = 0, n_columns = self.job.source.n_columns
        while at < n_columns:
            old = load_first(before + at, min(<Py_ssize_t>LANES, n_columns - at))
            sums = sums + old * (load(now + at) + old * 0.9)
            store(before + at, load(now + at))
            at += LANES
        add_lane_sums(&agreement, &sums, 1)
        self.last_gradient[output] = gradient[output]
        self.overshoots[output] += agreement < 0.0

    cdef void report_costs(self, int64_t step) noexcept with gil:
        cdef Py_ssize_t output
        try:
            self.report(
                step, [self.job.mean_cost(output, self.lam) for output in range(self.job.n_outputs)]
            )
        except BaseException as error:
            self.job.fail(error)


cdef class LinearDescent(Routine):
    """Rounds of descent on half the mean squared error; theta and gradient have the bias first.

    The cost is quadratic, so a step lowers it by exactly the step times the mean of the gradients
    at its two ends. Unlike a difference of two costs, that does not cancel.
    """

    cdef Job job
    cdef Py_ssize_t size, n_rounds, most_rounds
    cdef double* theta
    cdef double* gradient
    cdef double* next_gradient
    cdef double* steps
    cdef double* falls
    cdef double rate, least_fall, last_fall
    cdef readonly bint finished

    cdef int prepare(self, Job job, Py_ssize_t size) except -1:
        self.job, self.size, self.last_fall = job, size, INFINITY
        self.gradient = allocate(job.buffers, 3, size)
        self.next_gradient, self.steps = self.gradient + size, self.gradient + 2 * size
        return 0

    cdef bint measure(self, double* gradient, Worker* caller) noexcept nogil:
        """Write the gradient at theta. False if the job was stopped."""

    def run(
        self, cnp.ndarray theta not None, double rate, double least_fall, Py_ssize_t most_rounds
    ):
        """Update theta in place and return the fall in cost of each round.

        The descent is finished one round after a fall under least_fall; until then, run goes on.
        """
        if table_of(theta, self.size, 1).stride != 1:
            raise ValueError("theta must be contiguous")
        falls = new_array(most_rounds, 1)
        self.theta, self.falls = <double*>cnp.PyArray_DATA(theta), <double*>cnp.PyArray_DATA(falls)
        self.rate, self.least_fall, self.most_rounds = rate, least_fall, most_rounds
        self.job.run(self, most_rounds + 1)
        return falls[:self.n_rounds, 0]

    def gradient_at(self, cnp.ndarray theta not None):
        self.run(theta, 0.0, 0.0, 0)
        return np.array([self.gradient[j] for j in range(self.size)])

    cdef void lead(self, Worker* caller) noexcept nogil:
        cdef Py_ssize_t j
        cdef double moved, fall
        self.n_rounds = 0
        if not self.measure(self.gradient, caller):
            return
        while self.n_rounds < self.most_rounds and not self.finished:
            for j in range(self.size):
                moved = self.theta[j] - self.rate * self.gradient[j]
                self.steps[j] = self.theta[j] - moved  # as applied, so a lost step is no fall
                self.theta[j] = moved
            if not self.measure(self.next_gradient, caller):
                return
            for j in range(self.size):
                self.steps[j] *= self.gradient[j] + self.next_gradient[j]
            fall = 0.0
            add_sum(&fall, self.steps, self.size, 0.5)
            self.gradient, self.next_gradient = self.next_gradient, self.gradient
            self.finished = not self.last_fall >= self.least_fall
            self.falls[self.n_rounds] = self.last_fall = fall
            self.n_rounds += 1


@cython.final
cdef class StreamingDescent(LinearDescent):
    """Each round is a fused pass with the squared loss."""

    cdef FusedPass fused

    def __cinit__(self, FusedPass fused not None):
        if fused.n_outputs != 1:
            raise ValueError("linear descent has one output")
        self.fused = fused
        self.prepare(fused, fused.source.n_columns + 1)

    cdef bint measure(self, double* gradient, Worker* caller) noexcept nogil:
        self.fused.load_weights(Table(self.theta, 1, 0))
        self.fused.want(False, True, False)
        if not self.fused.add_up(caller):
            return False
        self.fused.take_mean_gradient(0.0)
        cdef double* section = self.fused.section(self.fused.sums, GRADIENT)
        self.fused.save_section(section, Table(gradient, 1, 0))
        return True


@cython.final
cdef class MomentDescent(LinearDescent):
    """Each round multiplies by the covariance matrix, whose last row and column are y's."""

    cdef Lines covariance
    cdef double* means
    cdef double* products

    def __cinit__(self, cnp.ndarray covariance not None, cnp.ndarray means not None):
        cdef Py_ssize_t size = len(means), stride = line_stride(size)
        self.prepare(Job(), size)
        covariance = aligned(covariance)
        table_of(covariance, size, size)
        table_of(means, size, 1)
        self.means = allocate(self.job.buffers, size + 2, stride)
        self.products = self.means + stride
        self.covariance = Lines(self.products + stride, size - 1, size - 1, stride)
        widen(flipped(rows_of(means)), self.means, 0)
        widen(rows_of(covariance), self.covariance.data, stride)

    cdef bint measure(self, double* gradient, Worker* caller) noexcept nogil:
        cdef Py_ssize_t j, n_columns = self.size - 1
        cdef double* with_y = self.covariance.data + n_columns * self.covariance.stride
        cdef double mean_error = self.theta[0] - self.means[n_columns]
        for j in range(n_columns):
            self.products[j] = self.means[j] * self.theta[j + 1]
        add_sum(&mean_error, self.products, n_columns, 1.0)
        clear(self.products, padded(n_columns))
        add_product(
            False, as_strided(self.covariance), Table(self.theta + 1, 0, 1),
            Table(self.products, 0, 1), 1, &caller.ahead,
        )
        gradient[0] = mean_error
        for j in range(n_columns):
            gradient[j + 1] = self.products[j] - with_y[j] + self.means[j] * mean_error
        return self.job.goes_on(caller, 8.0 * (n_columns + 16) * (n_columns + 16))
