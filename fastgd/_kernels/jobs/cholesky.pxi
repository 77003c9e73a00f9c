# Cholesky factors for the logistic solver's preconditioner, one block for each matrix.
#
# LAPACK is as quick, but wakes its BLAS threads, which then spin against the next passes: that
# doubled the time of mid-sized fits.

cdef double JITTER = 1e-13  # on a unit diagonal, just above the rounding of the factorisation


@cython.final
cdef class Factors(Job):
    """Upper factors U of symmetric matrices, whose diagonals are taken to be 1 + JITTER."""

    cdef Py_ssize_t size, stride
    cdef double* factors

    def __cinit__(self, cnp.ndarray matrices not None):
        self.n_blocks, self.size = len(matrices), len(matrices[0])
        self.stride = line_stride(self.size)
        self.factors = allocate(self.buffers, self.n_blocks * self.size, self.stride)
        stacked = aligned(matrices).reshape(self.n_blocks * self.size, self.size)
        widen(rows_of(stacked), self.factors, self.stride)
        self.sweep_work = self.n_blocks * (self.size / 3.0 + 100.0) * self.size * self.size
        self.run(self, 1)

    cdef inline Lines factor(self, Py_ssize_t index) noexcept nogil:
        cdef double* data = self.factors + index * self.size * self.stride
        return Lines(data, self.size, self.size, self.stride)

    cdef void run_block(self, Py_ssize_t block, Worker* worker) noexcept nogil:
        # The products only add, so a row holds minus its remainder until its turn comes.
        cdef Lines upper = self.factor(block)
        cdef Py_ssize_t first = 0, end, i, j
        cdef double* row
        cdef double pivot, scale
        while first < self.size and self.goes_on(worker, 20.0 * first * self.size):
            end = min(first + 4 * GROUP, self.size)
            for i in range(first, end):
                row = upper.data + i * upper.stride
                for j in range(self.size):
                    row[j] = -row[j]
                clear(row + self.size, padded(self.size) - self.size)
                row[i] = -1.0 - JITTER
            add_rows_above(upper, 0, first, end, &worker.ahead)
            for i in range(first, end):
                add_rows_above(upper, first, i, i + 1, &worker.ahead)
                row = upper.data + i * upper.stride
                pivot = max(-row[i], JITTER)
                # A column that the earlier ones explain is cut loose from the later ones.
                scale = -1.0 / sqrt(pivot) if pivot > JITTER else 0.0
                for j in range(i, self.size):
                    row[j] *= scale
                row[i] = sqrt(pivot)
            first = end

    def solve(self, cnp.ndarray vectors not None):
        """Multiply each column, in place, by the inverse of its matrix, or of the only matrix."""
        cdef Py_ssize_t index, count = rows_of(vectors).length
        cdef Table table = table_of(vectors, self.size, count)
        if table.stride != 1 and self.size > 1:
            raise ValueError("the columns must be contiguous")
        for index in range(count):
            PyErr_CheckSignals()
            with nogil:
                solve_factored(self.factor(index % self.n_blocks), from_entry(table, 0, index).data)


cdef inline void add_rows_above(
    Lines upper, Py_ssize_t top, Py_ssize_t first, Py_ssize_t end, Lookahead* ahead
) noexcept nogil:
    """To each row i from first to end, add U[k, i] times row k, for k from top to first."""
    cdef Py_ssize_t left = first & -PADDING
    cdef Table corner = Table(upper.data + left, upper.stride, 1)
    cdef Lines above = Lines(
        from_entry(corner, top, 0).data, first - top, upper.length - left, upper.stride
    )
    add_product(
        False, as_strided(above), Table(above.data + first - left, 1, upper.stride),
        from_entry(corner, first, 0), end - first, ahead,
    )


cdef void solve_factored(Lines upper, double* x) noexcept nogil:
    cdef Py_ssize_t i, j, size = upper.count
    cdef double* row
    cdef double value
    cdef Vec sums
    for i in range(size):
        row = upper.data + i * upper.stride
        x[i] = value = x[i] / row[i]
        for j in range(i + 1, size):
            x[j] -= value * row[j]
    for i in range(size - 1, -1, -1):
        row = upper.data + i * upper.stride
        sums, value, j = splat(0.0), 0.0, size
        while j - LANES > i + 1:
            j -= LANES
            sums = sums + load(row + j) * load(x + j)
        add_lane_sums(&value, &sums, 1)
        while j > i + 1:
            j -= 1
            value += row[j] * x[j]
        x[i] = (x[i] - value) / row[i]
