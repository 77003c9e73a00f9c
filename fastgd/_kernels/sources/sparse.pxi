# Sparse rows, and CSR matrices of them. The indices must have been checked.

ctypedef fused Index:
    int32_t
    int64_t


cdef struct SparseRow:
    const double* values
    Py_ssize_t start  # in the matrix's column indices
    Py_ssize_t count


cdef inline void add_row_scores(
    const Index* columns, SparseRow row, Table weights, double* scores, Py_ssize_t stride,
    Py_ssize_t n_outputs,
) noexcept nogil:
    cdef double lanes[LANES]
    cdef double even = 0.0, odd = 0.0
    cdef Py_ssize_t i, first = 0
    cdef Vec sums
    if n_outputs == 1:
        for i in range(row.count // 2):  # two sums, so as not to wait on each addition
            even += row.values[2 * i] * weights.data[columns[2 * i]]
            odd += row.values[2 * i + 1] * weights.data[columns[2 * i + 1]]
        if row.count % 2:
            even += row.values[row.count - 1] * weights.data[columns[row.count - 1]]
        scores[0] += even + odd
        return
    while first < n_outputs:
        sums = splat(0.0)
        for i in range(row.count):
            sums = sums + load(weights.data + columns[i] * weights.step + first) * row.values[i]
        store(lanes, sums)
        for i in range(min(<Py_ssize_t>LANES, n_outputs - first)):
            scores[(first + i) * stride] += lanes[i]
        first += LANES


cdef inline void add_row_gradient(
    const Index* columns, SparseRow row, const double* residual, Table gradient,
    Py_ssize_t n_outputs, bint squared,
) noexcept nogil:
    cdef Vec factors
    cdef double value, only = residual[0]
    cdef double* entry
    cdef Py_ssize_t i, first = 0
    if n_outputs == 1:
        for i in range(row.count):
            value = row.values[i]
            gradient.data[columns[i]] += only * (value * value if squared else value)
        return
    while first < n_outputs:
        factors = load(residual + first)
        for i in range(row.count):
            value = row.values[i]
            entry = gradient.data + columns[i] * gradient.step + first
            store(entry, load(entry) + factors * (value * value if squared else value))
        first += LANES


cdef inline void add_row_products(
    const Index* columns, SparseRow row, Py_ssize_t n_paired, const double* dense,
    Py_ssize_t length, Products out,
) noexcept nogil:
    """Each value times the dense row, and times those of the first n_paired that are not after it.

    A column beyond the width is paired into the spare entry at the end of the line.
    """
    cdef Py_ssize_t i, j, whole = (length - 1) & -LANES
    cdef Vec last = load_first(dense + whole, length - whole)
    cdef double factor, root = dense[0]
    cdef double* line
    for i in range(row.count):
        line, factor = out.data + columns[i] * out.stride, root * row.values[i]
        for j in range(whole // LANES):
            store(line + j * LANES, load(line + j * LANES) + load(dense + j * LANES) * factor)
        store(line + whole, load(line + whole) + last * factor)
        line, factor = line + padded(length), factor * root
        for j in range(min(i + 1, n_paired)):
            line[min(<Py_ssize_t>columns[j], out.width)] += factor * row.values[j]


cdef inline double scattered_work(double row_values, Py_ssize_t n_outputs) noexcept:
    return row_values * (3.0 * n_outputs + 24.0)


@cython.final
cdef class SparseSource(Source):
    cdef const double* values
    cdef const void* columns
    cdef const void* row_starts
    cdef bint long_indices

    cdef int open(self, X) except -1:
        cdef cnp.ndarray values = X.data, columns = X.indices, row_starts = X.indptr
        if not (
            X.format == "csr"
            and values.dtype == np.float64
            and columns.dtype == row_starts.dtype
            and columns.dtype in (np.int32, np.int64)
            and all([cnp.PyArray_ISCARRAY_RO(part) for part in (values, columns, row_starts)])
        ):
            raise TypeError("the kernels read CSR matrices of contiguous float64 values")
        self.n_rows, self.n_columns = X.shape
        self.values = <double*>cnp.PyArray_DATA(values)
        self.columns, self.row_starts = cnp.PyArray_DATA(columns), cnp.PyArray_DATA(row_starts)
        self.long_indices = cnp.PyArray_ITEMSIZE(columns) == 8
        self.row_values = len(values) / max(<double>self.n_rows, 1.0)
        self.n_bytes = values.nbytes + columns.nbytes
        return 0

    cdef int choose_rows(self, cnp.ndarray picks, cnp.ndarray shift) except -1:
        self.n_dense = 0 if shift is None or not len(shift) else self.n_columns
        return Source.choose_rows(self, picks, shift)

    cdef int plan(self, Py_ssize_t n_outputs, bint repeated) except -1:
        if self.n_dense:
            raise ValueError("a shift would make sparse rows dense")
        self.plan_weights(n_outputs)
        self.tile_rows, self.row_work = 128, scattered_work(self.row_values + 8.0, n_outputs)
        self.scratch_size = self.tile_rows * self.scattered_step
        return 0

    cdef inline Py_ssize_t index(self, const void* indices, Py_ssize_t at) noexcept nogil:
        return (<int64_t*>indices)[at] if self.long_indices else (<int32_t*>indices)[at]

    cdef inline SparseRow row(self, Py_ssize_t number) noexcept nogil:
        if self.picks:
            number = self.picks[number]
        cdef Py_ssize_t start = self.index(self.row_starts, number)
        cdef Py_ssize_t end = self.index(self.row_starts, number + 1)
        return SparseRow(self.values + start, start, end - start)

    cdef void add_scores(
        self, Rows rows, double* weights, double* scores, Worker* worker
    ) noexcept nogil:
        cdef Table table = self.scattered_weights(weights), out = self.as_scores(scores)
        cdef Py_ssize_t i
        cdef SparseRow row
        for i in range(rows.count):
            row = self.row(rows.first + i)
            if self.long_indices:
                add_row_scores(
                    <int64_t*>self.columns + row.start, row, table, out.data + i, out.stride,
                    self.n_outputs,
                )
            else:
                add_row_scores(
                    <int32_t*>self.columns + row.start, row, table, out.data + i, out.stride,
                    self.n_outputs,
                )

    cdef void add_gradient(
        self, Rows rows, double* residual, double* gradient, bint squared, Worker* worker
    ) noexcept nogil:
        cdef Table out = self.scattered_weights(gradient)
        cdef double* factors = self.by_row(rows, residual, worker.scratch)
        cdef Py_ssize_t i
        cdef SparseRow row
        for i in range(rows.count):
            row = self.row(rows.first + i)
            if self.long_indices:
                add_row_gradient(
                    <int64_t*>self.columns + row.start, row, factors + i * out.step, out,
                    self.n_outputs, squared,
                )
            else:
                add_row_gradient(
                    <int32_t*>self.columns + row.start, row, factors + i * out.step, out,
                    self.n_outputs, squared,
                )

    cdef void copy_rows(self, Rows rows, Table out, Worker* worker) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef SparseRow row
        for i in range(rows.count if self.n_dense else 0):
            row = self.row(rows.first + i)
            for j in range(self.n_dense):
                out.data[j] = -self.shift[j]
            for j in range(row.count):
                out.data[self.index(self.columns, row.start + j)] += row.values[j]
            out.data += out.stride

    cdef void add_scattered_products(
        self, Rows rows, Lines tile, Products out, Worker* worker
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef SparseRow row
        for i in range(rows.count):
            row = self.row(rows.first + i)
            if self.long_indices:
                add_row_products(
                    <int64_t*>self.columns + row.start, row, row.count, tile.data, tile.length, out
                )
            else:
                add_row_products(
                    <int32_t*>self.columns + row.start, row, row.count, tile.data, tile.length, out
                )
            tile.data += tile.stride
