# The optimality conditions: who should be a member, and the penalty's part of the duality gap.

cdef double DOT_ROUNDING = 3e-14  # of a sum over the rows, against the size of its terms
cdef double NEAR = 0.9  # the share of its penalty from which a slope may reach it in one step


cdef class Optimality(CoordinateDescent):
    cdef double aim  # for the gap over the cost
    cdef vector[pair[double, Py_ssize_t]] entering
    cdef double* term_sizes  # a line set

    cdef void find_term_sizes(self) noexcept nogil:
        """The dual point is rounded once as a residual, and again in the long sums."""
        cdef Py_ssize_t i, first, output
        for output in range(self.n_outputs):
            first = output * self.stride
            for i in range(first, first + self.n_rows):
                self.term_sizes[i] = (
                    fabs(self.dual[i]) + 0.01 * self.curvature[i] * fabs(self.scores[i])
                    + FADED_CURVATURE / DOT_ROUNDING * self.quadratic.row_weights[i - first]
                )

    cdef double violation(self, Py_ssize_t number) noexcept nogil:
        """The slope of the objective's model that is nearest to 0, within the subgradient."""
        cdef Unknown* unknown = &self.unknowns[number]
        cdef double l1 = self.alpha * unknown.l1
        cdef double slope = unknown.slope + self.alpha * unknown.l2 * unknown.value
        if unknown.value:
            return slope + copysign(l1, unknown.value)
        return min(slope + l1, 0.0) + (0.0 if unknown.is_positive else max(slope - l1, 0.0))

    cdef double beyond_rounding(self, Py_ssize_t number) noexcept nogil:
        """The violation; or 0 if it matters, and is only the rounding of a product."""
        cdef double violation = self.violation(number), size
        cdef Unknown* unknown = &self.unknowns[number]
        if not self.matters(unknown, violation):
            return violation
        size = size_of_dot(self.column_of(number), self.line_of(number, self.term_sizes), False)
        return violation if fabs(violation) > DOT_ROUNDING * size else 0.0

    cdef inline bint matters(self, Unknown* unknown, double violation) noexcept nogil:
        return fabs(violation) > max(0.25 * self.aim, DOT_ROUNDING) * self.alpha * unknown.l1

    cdef double penalty_gap(self, double cost, bint of_members, bint rounded) noexcept nogil:
        """The lesser of two bounds, which prefer the L1 part of the penalty and the L2 part."""
        cdef double gaps[2]
        cdef double shares[2]
        cdef double violation, l1, l2, stiffness, l1_cost = 0.0
        cdef Py_ssize_t i, way
        cdef Unknown* unknown
        gaps[0] = gaps[1] = shares[0] = shares[1] = 0.0
        for i in range(self.n_candidates()):
            unknown = self.candidate(i)
            if of_members and not unknown.is_member:
                continue
            l1, l2 = self.alpha * unknown.l1, self.alpha * unknown.l2
            stiffness = l2 + OWN_CURVATURE * unknown.curvature
            l1_cost += l1 * fabs(unknown.value)
            violation = self.violation(self.candidates[i])
            if violation and (rounded or not (l1 or l2)):
                violation = self.beyond_rounding(self.candidates[i])
            for way in range(2 if violation else 0):
                if l1 and not (way and l2):
                    gaps[way] += violation * unknown.value
                    if violation * unknown.value <= 0:  # the dual point must shrink by this share
                        shares[way] = max(shares[way], fabs(violation) / l1)
                else:
                    gaps[way] += violation / (2 * stiffness) * violation
        for way in range(2):
            gaps[way] += shares[way] * (l1_cost + shares[way] * cost)
        return fabs(min(gaps[0], gaps[1]))

    cdef void choose_members(self) noexcept nogil:
        """Those that are not 0, and the worst violators; more would mostly be dismissed again."""
        cdef Py_ssize_t i, number, most
        cdef double violation
        cdef Unknown* unknown
        self.entering.clear()
        for i in range(self.n_members() - 1, -1, -1):
            unknown = self.member(i)
            if unknown.sign and not unknown.value and not self.violation(self.members[i]):
                self.dismiss(i)
        for i in range(self.n_candidates()):
            unknown, number = self.candidate(i), self.candidates[i]
            violation = self.violation(number)
            unknown.step = unknown.curvature = unknown.sign = 0.0
            if unknown.l1 or unknown.is_positive:
                unknown.sign = copysign(1.0, unknown.value or -violation)
            if unknown.is_member:
                continue
            if unknown.value or not unknown.sign:
                self.admit(number)
            elif self.matters(unknown, violation):
                self.entering.push_back(pair[double, Py_ssize_t](
                    -fabs(violation) / (unknown.l1 or 1.0), number
                ))
        most = min(<Py_ssize_t>self.entering.size(), PADDING + self.n_members() // 2)
        partial_sort(self.entering.begin(), self.entering.begin() + most, self.entering.end())
        for i in range(most):
            self.admit(self.entering[i].second)

    cdef void admit_near(self) noexcept nogil:
        """To descent a member that stays 0 costs little, and one that enters late many sweeps."""
        cdef Py_ssize_t i
        cdef Unknown* unknown
        self.members.clear()
        for i in range(self.n_candidates()):
            unknown = self.candidate(i)
            if unknown.is_member or fabs(unknown.slope) > NEAR * self.alpha * unknown.l1:
                self.admit(self.candidates[i])

    cdef inline void admit(self, Py_ssize_t number) noexcept nogil:
        self.unknowns[number].is_member = True
        self.members.push_back(number)
