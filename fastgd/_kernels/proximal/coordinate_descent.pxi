# The model's minimum by coordinate descent, with the Anderson acceleration of Bertrand and Massias.
# It serves where the members are too many, or too sparse, to repay a factor.

cdef enum:
    ANDERSON_SWEEPS = 5

cdef double SWEEPS_GAIN = 1e4  # by which a step reduces the violations, before others may enter
# Descent cannot bring a slope down to its rounding. So the gap credits each member with this share
# of its own curvature, as if it were a ridge penalty.
cdef double OWN_CURVATURE = 1e-6


cdef class CoordinateDescent(SparseGram):
    cdef vector[double] history  # of the members' steps, sweep after sweep
    cdef double fall  # of the model, along the steps
    cdef bint centres
    cdef double offset  # by which the intercept has moved in this sweep; the dual point has yet to

    cdef Py_ssize_t descend(
        self, double l1_share, double l2_gap, Py_ssize_t most_sweeps, Worker* caller
    ) noexcept nogil:
        """Count the sweeps. A slope may stay off by that share of l1, or by that gap under l2."""
        cdef Py_ssize_t i, sweep, count = self.n_members()
        cdef double worst, goal = 1.0, work = 2 * self.work_of(self.members.data(), count)
        self.measure_members(l1_share, l2_gap)
        if self.has_gram:
            self.spare_dots(self.members, self.residual, caller)
            clear(self.first_slopes, self.unknowns.size())
            for i in range(count):
                self.first_slopes[self.members[i]] = self.spare[i]
            memcpy(self.slopes, self.first_slopes, 8 * self.unknowns.size())
        else:
            memcpy(self.dual, self.residual, 8 * self.size)
            clear(self.moves, self.size)
        self.fall = 0.0
        for sweep in range(most_sweeps):
            if sweep and not sweep % (ANDERSON_SWEEPS + 1):
                self.extrapolate(caller)
            worst = self.sweep_members(caller)
            goal = goal if sweep else max(worst / SWEEPS_GAIN, 1.0)
            if worst <= goal or not self.goes_on(caller, work):
                return sweep + 1
            for i in range(count):
                self.history[sweep % (ANDERSON_SWEEPS + 1) * count + i] = self.member(i).step
        return most_sweeps

    cdef void measure_members(self, double l1_share, double l2_gap) noexcept nogil:
        """A free intercept moves with each column, as if that were centred."""
        cdef Py_ssize_t i, number
        cdef Unknown* unknown
        cdef Column column
        cdef double* curvature
        cdef double squares, total
        unknown = &self.unknowns[0]
        self.centres = unknown.is_member and not (unknown.sign or unknown.l2)
        for i in range(self.n_members()):  # the intercepts come first
            unknown, number = self.member(i), self.members[i]
            curvature = self.line_of(number, self.curvature)
            column = self.gram[number] if self.has_gram else self.column_of(number)
            squares = (
                entry_at(column, number) if self.has_gram else size_of_dot(column, curvature, True)
            )
            unknown.curvature, unknown.mean = squares, 0.0
            if self.centres and number >= self.n_outputs:
                total = self.unknowns[self.output_of(number)].curvature
                unknown.mean = (
                    entry_at(column, 0) if self.has_gram else column_dot(column, curvature)
                ) / total
                unknown.curvature -= unknown.mean * unknown.mean * total
                unknown.curvature = max(unknown.curvature, JITTER * squares)
            unknown.scale = 1.0 / max(
                l1_share * self.alpha * unknown.l1, 1e-290,
                sqrt(l2_gap * (self.alpha * unknown.l2 + OWN_CURVATURE * unknown.curvature)),
            )

    cdef double sweep_members(self, Worker* caller) noexcept nogil:
        """Return the worst violation that it met, over what is allowed."""
        cdef Py_ssize_t i, number, output, line
        cdef double worst = 0.0, violation
        for output in range(self.n_outputs):
            line, self.offset = output * self.stride, 0.0
            for i in range(self.n_members()):
                number = self.members[i]
                if self.output_of(number) == output:
                    violation = self.update(number, line, self.unknowns[output].curvature)
                    worst = max(worst, violation)
            if self.centres:
                self.move(output, line, self.offset)
                self.unknowns[output].step += self.offset
            if self.n_outputs > 1:  # the other classes have yet to feel these moves
                self.find_moves(output, output + 1, caller)
                model_residual(self.quadratic, self.residual, self.moves, self.dual)
        return worst

    cdef double update(self, Py_ssize_t number, Py_ssize_t line, double total) noexcept nogil:
        """total is the curvature of the intercept."""
        cdef Unknown* unknown = &self.unknowns[number]
        cdef double slope = (
            self.slopes[number] if self.has_gram
            else column_dot(self.column_of(number), self.dual + line)
        )
        slope += self.offset * unknown.mean * total
        cdef double curvature = unknown.curvature + self.alpha * unknown.l2 + 1e-290
        cdef double now = unknown.value + unknown.step, l1 = self.alpha * unknown.l1
        cdef double free = unknown.curvature * now - slope
        cdef double target = max(free - l1, 0.0) + min(free + l1, 0.0) * (not unknown.is_positive)
        target /= curvature
        cdef double step = target - now
        if step:
            self.move(number, line, step)
            self.fall += self.penalty_at(unknown, now) - self.penalty_at(unknown, target)
            self.fall -= step * (slope + 0.5 * step * unknown.curvature)
            unknown.step, self.offset = target - unknown.value, self.offset - step * unknown.mean
        return fabs(step) * curvature * unknown.scale

    cdef inline void move(self, Py_ssize_t number, Py_ssize_t line, double step) noexcept nogil:
        if self.has_gram:
            add_column(self.gram[number], step, NULL, self.slopes)
        else:
            add_column(self.column_of(number), step, self.curvature + line, self.dual + line)

    cdef double take_steps(self, Worker* caller) noexcept nogil:
        """Start afresh from the members' steps, and return the model's fall along them."""
        cdef Py_ssize_t i, number
        cdef double rise = 0.0
        if self.has_gram:
            memcpy(self.slopes, self.first_slopes, 8 * self.unknowns.size())
            for i in range(self.n_members()):
                self.move(self.members[i], 0, self.member(i).step)
            for i in range(self.n_members()):
                number = self.members[i]
                rise += self.member(i).step * (self.first_slopes[number] + self.slopes[number])
        else:
            self.find_dual(caller)
            rise = dot_product(self.moves, self.residual, self.size)
            rise += dot_product(self.moves, self.dual, self.size)
        return self.penalty_along(0.0) - self.penalty_along(1.0) - 0.5 * rise

    cdef void extrapolate(self, Worker* caller) noexcept nogil:
        """Move to the mean of the last sweeps whose steps cancel best, if that is lower."""
        cdef double products[ANDERSON_SWEEPS][4 * PADDING]
        cdef double factor[ANDERSON_SWEEPS][PADDING]
        cdef double steps[ANDERSON_SWEEPS]
        cdef double shares[ANDERSON_SWEEPS]
        cdef Lines upper = Lines(&factor[0][0], 0, 0, PADDING)
        cdef Py_ssize_t i, a, b, count = self.n_members()
        cdef double* history = self.history.data()
        cdef double fall, step, total = 0.0
        cdef Unknown* unknown
        clear(products[0], ANDERSON_SWEEPS * 4 * PADDING)
        for i in range(count):
            for a in range(ANDERSON_SWEEPS):
                steps[a] = history[(a + 1) * count + i] - history[a * count + i]
                for b in range(a + 1):
                    products[a][b] += steps[a] * steps[b] * self.member(i).curvature
        for a in range(ANDERSON_SWEEPS):
            steps[a], shares[a] = JITTER * products[a][a] + 1e-290, 1.0
        append_columns(&upper, Lines(&products[0][0], ANDERSON_SWEEPS, 0, 4 * PADDING), steps)
        solve_factored(upper, shares)
        for a in range(ANDERSON_SWEEPS):
            total += shares[a]
        for i in range(count):
            unknown, step = self.member(i), 0.0
            for a in range(ANDERSON_SWEEPS):
                step += shares[a] / total * history[(a + 1) * count + i]
            if unknown.sign and (unknown.value + step) * (unknown.value + unknown.step) <= 0:
                step = -unknown.value
            unknown.step = step
        fall = self.take_steps(caller)
        if fall >= self.fall:
            self.fall = fall
            return
        for i in range(count):
            self.member(i).step = history[ANDERSON_SWEEPS * count + i]
        self.take_steps(caller)
