# The exact minimum of the model over the members, each within its sign: an active-set method.
#
# The factor covers the first members. It may stem from an earlier quadratic and an earlier alpha,
# which costs iterations and never the answer.

cdef class ActiveSet(Model):
    cdef Lines upper
    cdef double* incoming  # columns of the matrix
    cdef double* bent  # line sets: new columns times the rows' Hessians
    cdef Py_ssize_t capacity, n_bent
    cdef list factor_buffers

    cdef bint reserve(self, Py_ssize_t size) noexcept with gil:
        cdef list buffers = []
        cdef Py_ssize_t capacity = max(size + size // 2, 64), stride = line_stride(capacity + 16)
        cdef double* data
        self.n_bent = max(min(<Py_ssize_t>MOST_APPENDED, (1 << 19) // self.size), 1)
        try:
            data = allocate(buffers, capacity + MOST_APPENDED, stride)
            self.bent = allocate(buffers, self.n_bent, self.size)
        except MemoryError as error:
            self.fail(error)
            return False
        clear(data, (capacity + MOST_APPENDED) * stride)
        copy_lines(self.upper, Table(data, stride, 1))
        self.upper.data, self.upper.stride, self.incoming = data, stride, data + capacity * stride
        self.capacity, self.factor_buffers = capacity, buffers
        return True

    cdef bint complete_factor(self, Worker* caller) noexcept nogil:
        """False if the job was stopped."""
        cdef double least[MOST_APPENDED]
        cdef Py_ssize_t i, size, number
        cdef Lines columns
        cdef double* lines
        if self.n_members() > self.capacity and not self.reserve(self.n_members()):
            return False
        while self.upper.count < self.n_members():
            size = self.upper.count
            columns = Lines(self.incoming, min(self.n_bent, self.n_members() - size), 0, 0)
            columns.stride = self.upper.stride
            if not self.goes_on(caller, columns.count * (size * size + 8.0 * self.size)):
                return False
            for i in range(columns.count):
                number, lines = self.members[size + i], self.bent + i * self.size
                clear(lines, self.size)
                if self.n_outputs == 1:
                    add_column(self.column_of(number), 1.0, self.quadratic.lines.data, lines)
                else:
                    add_column(self.column_of(number), 1.0, NULL, self.line_of(number, lines))
                    model_residual(self.quadratic, NULL, lines, lines)
            self.dots(
                Dots(
                    self.members.data(), size + columns.count, self.bent, columns.count,
                    Table(columns.data, columns.stride, 1),
                ),
                caller,
            )
            for i in range(columns.count):
                lines = columns.data + i * columns.stride + size + i
                lines[0] += self.alpha * self.member(size + i).l2
                # Along dependent columns the step is then long, and ends at a zero. A free column
                # gets no jitter, which would spoil the slope of exactly 0 that the gap needs.
                least[i] = JITTER * lines[0] + 1e-290
                if self.member(size + i).sign or self.member(size + i).l2:
                    lines[0] += least[i]
            append_columns(&self.upper, columns, least)
        return True

    cdef void dismiss(self, Py_ssize_t position) noexcept nogil:
        if position < self.upper.count:
            remove_column(&self.upper, position)
        self.member(position).is_member = False
        self.members.erase(self.members.begin() + position)

    cdef void solve_exactly(self, Worker* caller) noexcept nogil:
        """Step towards the minimum until a member reaches 0; dismiss that one, and go on."""
        cdef Py_ssize_t i
        cdef Unknown* unknown
        cdef double length = 0.0
        cdef double* step = self.spare.data()
        if not self.complete_factor(caller):
            return
        for i in range(self.n_members()):
            unknown = self.member(i)
            unknown.gradient += self.alpha * unknown.l1 * unknown.sign
            unknown.gradient += self.alpha * unknown.l2 * unknown.value
        while length < 1.0 and self.goes_on(caller, SLOW * self.upper.count * self.upper.count):
            for i in range(self.n_members()):
                step[i] = -self.member(i).gradient
            solve_factored(self.upper, step)
            length = 1.0
            for i in range(self.n_members()):
                length = min(length, reach(self.member(i), step[i]))
            for i in range(self.n_members() - 1, -1, -1):
                unknown = self.member(i)
                if reach(unknown, step[i]) <= length:
                    unknown.step = -unknown.value
                    self.dismiss(i)
                else:
                    unknown.step += length * step[i]
                    unknown.gradient *= 1.0 - length


cdef inline double reach(Unknown* unknown, double step) noexcept nogil:
    """The share of step at which the unknown would lose its sign."""
    return max(-(unknown.value + unknown.step) / step, 0.0) if unknown.sign * step < 0 else INFINITY
