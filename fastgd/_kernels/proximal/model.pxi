# The model that a proximal Newton step minimises: a quadratic in the scores, plus the elastic net.

cdef struct Unknown:
    double value
    double step  # kept apart, it has digits that the dual point needs and the value lacks
    double previous  # the value at the penalty before the last
    double l1, l2  # for an alpha of 1
    double gradient  # of the loss, at the value
    double slope, previous_slope  # its column times the dual point
    double sign  # that the step must keep; 0 if either will do
    double curvature, mean, scale  # for coordinate descent
    bint is_positive, is_member


cdef class Model(WorkingSet):
    """Only the members move in a step. They are among the candidates, which are checked."""

    cdef vector[Unknown] unknowns
    cdef vector[Py_ssize_t] candidates, members
    cdef vector[double] spare  # a value for each candidate
    cdef double alpha
    cdef Quadratic quadratic
    # Line sets. The first three belong to the values, and the others to the step.
    cdef double* scores
    cdef double* residual
    cdef double* curvature
    cdef double* moves
    cdef double* dual

    cdef inline Unknown* member(self, Py_ssize_t position) noexcept nogil:
        return &self.unknowns[self.members[position]]

    cdef inline Unknown* candidate(self, Py_ssize_t position) noexcept nogil:
        return &self.unknowns[self.candidates[position]]

    cdef inline Py_ssize_t n_members(self) noexcept nogil:
        return self.members.size()

    cdef inline Py_ssize_t n_candidates(self) noexcept nogil:
        return self.candidates.size()

    cdef inline double penalty_at(self, Unknown* unknown, double value) noexcept nogil:
        return self.alpha * (unknown.l1 * fabs(value) + 0.5 * unknown.l2 * value * value)

    cdef double penalty_along(self, double length) noexcept nogil:
        cdef double total = 0.0
        cdef Py_ssize_t i
        cdef Unknown* unknown
        for i in range(self.n_candidates()):
            unknown = self.candidate(i)
            total += self.penalty_at(unknown, unknown.value + length * unknown.step)
        return total

    cdef void find_moves(self, Py_ssize_t first, Py_ssize_t end, Worker* caller) noexcept nogil:
        """Those of the step, for these outputs."""
        cdef Py_ssize_t i, output
        for i in range(self.n_candidates()):
            self.spare[i] = self.candidate(i).step
        for output in range(first, end):
            self.combine(
                self.candidates.data(), self.spare.data(), self.n_candidates(), output,
                self.moves + output * self.stride, caller,
            )

    cdef void find_dual(self, Worker* caller) noexcept nogil:
        self.find_moves(0, self.n_outputs, caller)
        model_residual(self.quadratic, self.residual, self.moves, self.dual)

    cdef void spare_dots(
        self, vector[Py_ssize_t]& unknowns, double* line_set, Worker* caller
    ) noexcept nogil:
        cdef Table out = Table(self.spare.data(), 0, 1)
        self.dots(Dots(unknowns.data(), unknowns.size(), line_set, 1, out), caller)
