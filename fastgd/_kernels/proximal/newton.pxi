# Proximal Newton along a path of penalties, on a working set. docs/architecture.md has the method.

cdef enum:
    MOST_FACTORED = 5000  # members, whose factor then stays under 1 GB
    FACTOR_LIFE = 8  # steps that a factor commonly serves
    MOST_SWEEPS = 300  # in one step
    MOST_IDLE = 5  # steps that lower neither the cost nor the gap

cdef double COST_ROUNDING = 1e-14, FADING_IDLE = 0.05
cdef double FLOOR_ROUNDING = 1e-5  # of a deviance, whose terms are 1e9 times its floor
cdef double LEAST_GAP = 5e-13  # of the penalty, whose part is of first order in the rounding
cdef double EXACT_FIT = 1e-20  # a cost under this share of that at 0 has no digits of its own


@cython.final
cdef class ProximalNewton(Optimality):
    """Minimises a loss of the scores plus alpha times an elastic net. It is for one thread's use.

    y has class numbers for the softmax. Column 0 is the intercept's; add the others, and follow.
    """

    cdef Loss loss
    cdef Batch batch
    cdef Lookahead idle
    cdef double loss_value, zero_cost  # the latter where all scores are 0
    cdef double least_cost  # what the loss's floor adds up to
    cdef double* offsets
    cdef double sweeps_needed  # for one penalty, at most so far
    cdef double rent  # the work that a newer quadratic might have spared
    cdef bint has_descended  # on this quadratic
    # Of a call:
    cdef Py_ssize_t n_alphas, max_iter
    cdef Table alphas, out_values, out_duals, out_facts

    def __cinit__(
        self, cnp.ndarray y not None, cnp.ndarray row_weights, Loss loss, int n_outputs, *,
        cnp.ndarray offsets=None, double power=0.0, double floor=0.0,
    ):
        if not 0 <= loss < N_LOSSES or loss == SMOOTHED_LOG_LOSS or n_outputs < 1 or (
            (n_outputs > 1) != (loss == SOFTMAX_LOSS)
        ):
            raise ValueError(f"loss number {loss} does not have {n_outputs} outputs")
        if row_weights is None:
            row_weights = np.ones(len(y))
        shapes = {np.shape(own) for own in (row_weights, offsets) if own is not None}
        if rows_of(y).length != 1 or shapes != {(len(y),)}:
            raise ValueError("the kernels expected one target, weight and offset for each row")
        self.loss, self.n_rows, self.n_outputs = loss, len(y), n_outputs
        self.stride = line_stride(self.n_rows)
        self.size, self.n_blocks, self.sweeps_needed = n_outputs * self.stride, DOT_BLOCKS, 10.0
        self.scores, self.residual = self.new_lines(n_outputs), self.new_lines(n_outputs)
        self.moves, self.dual = self.new_lines(n_outputs), self.new_lines(n_outputs)
        self.curvature, self.term_sizes = self.new_lines(n_outputs), self.new_lines(n_outputs)
        self.idle = idle_lookahead()
        cdef Lines lines = Lines(self.residual, n_outputs, self.n_rows, self.stride)
        self.batch = Batch(
            lines, self.curvature, self.new_lines(1), self.new_lines(1),
            0 if n_outputs > 1 else -1, &self.idle, &self.loss_value, LossOptions(power, floor),
        )
        widen(flipped(rows_of(y)), self.batch.targets, 0)
        widen(flipped(rows_of(row_weights)), self.batch.row_weights, 0)
        lines.data = self.new_lines(n_outputs)
        self.quadratic = Quadratic(lines, self.batch.row_weights)
        self.add_dense(np.ones((self.n_rows, 1)), np.zeros(1))
        if offsets is not None:
            self.offsets = self.new_lines(n_outputs)
            widen(flipped(rows_of(offsets)), self.offsets, 0)
        if floor:  # such a loss may be infinite at 0
            self.least_cost = floor * row_weights.sum()
        else:
            self.evaluate(0.0)
        self.zero_cost, self.rent = self.loss_value, INFINITY

    def follow(
        self, cnp.ndarray alphas not None, cnp.ndarray start not None, cnp.ndarray net not None,
        candidates, double aim, Py_ssize_t max_iter,
    ):
        """For each alpha: the w x k coefficients, the k x m dual point, and four facts.

        Those are the loss, the cost, the duality gap over the cost, and the count of steps.
        net has a line for each column: its l1, its l2, and 1 if it may not be negative. Only the
        candidates, which are distinct numbers of columns, are fitted; the others are 0.
        """
        cdef Py_ssize_t k = self.n_outputs, n_columns = self.columns.size()
        self.n_alphas, self.aim, self.max_iter = len(alphas), aim, max_iter
        self.alphas = table_of(alphas, self.n_alphas, 1)
        self.load(table_of(start, n_columns, k), table_of(net, n_columns, 3), candidates)
        values, facts = np.zeros((self.n_alphas, n_columns * k)), new_array(self.n_alphas, 4)
        duals = new_array(self.n_alphas * k, self.n_rows)
        self.out_values = table_of(values, self.n_alphas, n_columns * k)
        self.out_duals = table_of(duals, self.n_alphas * k, self.n_rows)
        self.out_facts = table_of(facts, self.n_alphas, 4)
        self.sweep_work = self.work_of(self.candidates.data(), self.n_candidates())
        self.run(self, 2.0 * self.n_alphas if self.sweep_work > 4 * BLOCK_WORK else 0.0)
        return values.reshape(-1, n_columns, k), duals.reshape(-1, k, self.n_rows), facts

    def pivots(self):
        """For each unknown, the square of its pivot in the latest factor; 0 if it is not in it."""
        cdef cnp.ndarray result = np.zeros(self.unknowns.size())
        cdef Py_ssize_t i
        cdef double root
        for i in range(self.upper.count):
            root = self.upper.data[i * self.upper.stride + i]
            (<double*>result.data)[self.members[i]] = root * root
        return result

    cdef int load(self, Table start, Table net, candidates) except -1:
        cdef Py_ssize_t i, j, output, k = self.n_outputs
        cdef Unknown* unknown
        cdef vector[char] is_candidate = vector[char](self.columns.size() * k)
        self.unknowns.resize(self.columns.size() * k)
        self.candidates.clear()
        self.has_gram, self.gram_work = False, 0.0
        for j in candidates.tolist():
            if not 0 <= j < <Py_ssize_t>self.columns.size() or is_candidate[j * k]:
                raise IndexError("the candidates must be distinct columns")
            for output in range(k):
                self.candidates.push_back(j * k + output)
                unknown, is_candidate[j * k + output] = &self.unknowns[j * k + output], True
                unknown.l1 = from_entry(net, j, 0).data[0]
                unknown.l2 = from_entry(net, j, 1).data[0]
                unknown.is_positive = from_entry(net, j, 2).data[0] != 0
                unknown.value, unknown.step = 0.0, from_entry(start, j, output).data[0]
        for i in range(self.n_members() - 1, -1, -1):
            if not is_candidate[self.members[i]]:
                self.dismiss(i)
        self.members.reserve(self.candidates.size())
        self.entering.reserve(self.candidates.size())
        self.spare.resize(self.candidates.size())
        self.history.resize((ANDERSON_SWEEPS + 1) * self.candidates.size())
        return 0

    cdef void lead(self, Worker* caller) noexcept nogil:
        cdef Py_ssize_t index, i
        cdef double* alphas = self.alphas.data
        cdef double* values
        cdef double last = 0.0, before = 0.0
        clear(self.scores, self.size)
        if self.offsets:
            memcpy(self.scores, self.offsets, 8 * self.size)
        self.find_moves(0, self.n_outputs, caller)
        self.evaluate(1.0)
        self.advance(1.0)
        self.find_slopes(self.residual, caller)
        for index in range(self.n_alphas):
            self.alpha = alphas[index * self.alphas.stride]
            self.predict(before, last, caller)
            before, last = last, self.alpha
            self.minimise(from_entry(self.out_facts, index, 0).data, caller)
            if self.stopped.load():
                return
            values = from_entry(self.out_values, index, 0).data
            for i in range(self.n_candidates()):
                values[self.candidates[i]] = self.candidate(i).value
            copy_lines(
                Lines(self.dual, self.n_outputs, self.n_rows, self.stride),
                from_entry(self.out_duals, index * self.n_outputs, 0),
            )

    cdef void predict(self, double before, double last, Worker* caller) noexcept nogil:
        """Extrapolate from those two alphas. The slopes then tell who is about to enter."""
        cdef double ratio = 0.0, cost, slope
        cdef Py_ssize_t i
        cdef Unknown* unknown
        if before > last > self.alpha > last / 2:
            ratio = (last - self.alpha) / (before - last)  # the lasso's path is linear in alpha
            if self.loss != SQUARED_LOSS:
                ratio = log(last / self.alpha) / log(before / last)
        ratio = ratio if ratio < 2 else 0.0
        for i in range(self.n_candidates()):
            unknown = self.candidate(i)
            unknown.step = ratio * (unknown.value - unknown.previous)
            if unknown.sign and (unknown.value + unknown.step) * unknown.value <= 0:
                unknown.step = -unknown.value
            slope = unknown.slope + ratio * (unknown.slope - unknown.previous_slope)
            unknown.previous, unknown.previous_slope = unknown.value, unknown.slope
            unknown.slope = slope
        if ratio and not (self.loss == SQUARED_LOSS and self.upper.count):  # which needs no start
            cost = self.loss_value + self.penalty_along(0.0)
            self.find_moves(0, self.n_outputs, caller)
            self.evaluate(1.0)
            if self.loss_value + self.penalty_along(1.0) < cost:
                self.advance(1.0)
            else:
                self.evaluate(0.0)

    cdef void minimise(self, double* facts, Worker* caller) noexcept nogil:
        cdef Py_ssize_t n_steps = 0
        cdef double of_rows, n_idle = 0.0, n_sweeps = 0.0
        cdef double gap = INFINITY, least_gap = INFINITY, of_members = INFINITY
        cdef double cost = self.loss_value + self.penalty_along(0.0), last_cost, last, length, scale
        cdef double goal = max(self.aim, LEAST_GAP)
        while n_steps < self.max_iter and n_idle < MOST_IDLE:
            self.choose_members()
            n_sweeps += self.find_step(cost, 0.5**n_steps * 0.1**n_idle, caller)
            n_steps += 1
            self.sweeps_needed = max(self.sweeps_needed, n_sweeps)
            self.find_dual(caller)
            self.find_slopes(self.dual, caller)
            if not self.goes_on(caller, 100.0 * self.size):
                return
            length, last_cost, last = self.search(cost), cost, of_members
            cost = self.loss_value + self.penalty_along(0.0)
            scale = cost + EXACT_FIT * self.zero_cost + 1e-290
            self.find_term_sizes()
            of_rows = rows_gap(self.batch, self.dual, self.loss)
            of_members = (of_rows + self.penalty_gap(cost, True, n_idle > 0)) / scale
            gap = min(of_rows + self.penalty_gap(cost, False, n_idle > 0), cost) / scale
            if gap <= goal and min(of_rows, cost) <= self.aim * scale:
                break
            if of_members > goal or of_rows > self.aim * scale:
                self.rent += self.step_work() if length == 1 and of_members < last / 4 else INFINITY
            # Rows with a huge code take dozens of steps to fade, in which the cost hardly falls.
            n_idle += FADING_IDLE if of_rows == INFINITY else 1.0
            if cost < last_cost * (1 - self.aim / 1000 - 10 * COST_ROUNDING) or gap < least_gap / 2:
                n_idle, least_gap = 0, gap
        facts[0], facts[1], facts[2], facts[3] = self.loss_value, cost, gap, n_steps

    cdef double step_work(self) noexcept nogil:
        return (
            3 * self.work_of(self.members.data(), self.n_members()) + 200.0 * self.size
            + SLOW * self.upper.count * self.upper.count + self.sweep_work
        )

    cdef Py_ssize_t find_step(self, double cost, double strictness, Worker* caller) noexcept nogil:
        """By the method that promises less work. Return the count of sweeps, if there were any."""
        cdef Py_ssize_t i, k = self.n_outputs
        cdef double count = self.n_members(), aim = max(self.aim * strictness, LEAST_GAP)
        cdef double product = self.work_of(self.members.data(), self.n_members())
        cdef double factoring = count * (
            self.work_of(self.members.data(), self.n_members(), 1.0) / 2 + 20.0 * self.size
            + count * count / 4
        )
        cdef double sweep = 2 * product + (k > 1) * (product + 2.0 * SLOW * k * self.size) + 1
        cdef bint by_gram = self.has_gram or self.least_gram_work() < factoring / FACTOR_LIFE
        sweep /= GRAM_GAIN if by_gram else 1
        cdef double worth = (factoring / FACTOR_LIFE + 3 * SLOW * count * count) / sweep
        if count > MOST_FACTORED or worth > self.sweeps_needed:
            if not self.has_gram or (self.loss != SQUARED_LOSS and self.rent >= self.gram_work):
                self.expand()
                self.has_gram = by_gram and self.make_gram(caller)
            self.admit_near()
            self.has_descended = True
            return self.descend(
                aim * min(cost / (self.penalty_along(0.0) + 1e-290), 100.0),
                aim * cost / count, MOST_SWEEPS, caller,
            )
        if self.rent >= factoring / 2 or self.has_descended:
            self.expand()
        self.spare_dots(self.members, self.residual, caller)
        for i in range(self.n_members()):
            self.member(i).gradient = self.spare[i]
        self.solve_exactly(caller)
        return 0

    cdef void expand(self) noexcept nogil:
        """Take the model at the values, which outdates what was made of the last one."""
        expand_at(self.quadratic, self.scores, self.curvature)
        self.upper.count = self.upper.length = 0
        self.rent, self.has_gram, self.has_descended = 0.0, False, False

    cdef void find_slopes(self, double* line_set, Worker* caller) noexcept nogil:
        cdef Py_ssize_t i
        self.spare_dots(self.candidates, line_set, caller)
        for i in range(self.n_candidates()):
            self.candidate(i).slope = self.spare[i]

    cdef double search(self, double cost) noexcept nogil:
        """Take as much of the step as meets Armijo's condition, and return that share."""
        cdef Py_ssize_t i
        cdef double length = 1.0
        cdef double slack = COST_ROUNDING * sqrt(cost) * sqrt(max(cost, self.zero_cost))
        slack += FLOOR_ROUNDING * self.least_cost
        cdef double slope = min(
            dot_product(self.residual, self.moves, self.size)
            + self.penalty_along(1.0) - self.penalty_along(0.0), 0.0,
        )
        while length > 1e-40:  # a row that has lost its curvature can overshoot by that much
            self.evaluate(length)
            if self.loss_value + self.penalty_along(length) <= cost + 1e-4 * length * slope + slack:
                self.advance(length)
                return length
            length *= 0.5 if length > 0.01 else 0.01
        clear(self.moves, self.size)
        for i in range(self.n_candidates()):
            self.candidate(i).step = 0.0
        self.evaluate(0.0)
        return 0.0

    cdef void evaluate(self, double length) noexcept nogil:
        """The loss and its derivatives at that share of the moves."""
        cdef Py_ssize_t i
        for i in range(self.size // LANES):
            store(
                self.residual + i * LANES,
                load(self.scores + i * LANES) + load(self.moves + i * LANES) * length,
            )
        self.loss_value = 0.0
        run_loss(self.loss, self.batch)

    cdef void advance(self, double length) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size // LANES):
            store(
                self.scores + i * LANES,
                load(self.scores + i * LANES) + load(self.moves + i * LANES) * length,
            )
        for i in range(self.n_candidates()):
            self.candidate(i).value += length * self.candidate(i).step
