# CSR matrices. The weights of one column lie together, so a stored value costs one cache miss
# whatever the number of outputs. The indices must have been checked.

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
    const Index* columns, SparseRow row, const double* residual, Py_ssize_t stride, Table gradient,
    Py_ssize_t n_outputs, bint squared,
) noexcept nogil:
    cdef double lanes[LANES]
    cdef double value, only = residual[0]
    cdef double* entry
    cdef Py_ssize_t i, first = 0
    if n_outputs == 1:
        for i in range(row.count):
            value = row.values[i]
            gradient.data[columns[i]] += only * (value * value if squared else value)
        return
    while first < n_outputs:
        for i in range(LANES):
            lanes[i] = residual[(first + i) * stride] if first + i < n_outputs else 0.0
        for i in range(row.count):
            value = row.values[i]
            entry = gradient.data + columns[i] * gradient.step + first
            store(entry, load(entry) + load(lanes) * (value * value if squared else value))
        first += LANES


@cython.final
cdef class SparseSource(Source):
    cdef const double* values
    cdef const void* columns
    cdef const void* row_starts
    cdef bint long_indices

    def __cinit__(self, X):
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

    cdef int plan(self, Py_ssize_t n_outputs, bint repeated) except -1:
        if self.shift:
            raise ValueError("a shift would make sparse rows dense")
        self.n_outputs, self.tile_rows = n_outputs, 128
        self.weights_stride = 1
        self.weights_step = 1 if n_outputs == 1 else LANES * ceil_div(n_outputs, LANES)
        self.weights_size = padded(self.n_columns * self.weights_step)
        self.row_work = (self.row_values + 8.0) * (3.0 * n_outputs + 24.0)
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
        cdef Table table = self.as_weights(weights), out = self.as_scores(scores)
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
        cdef Table factors = self.as_scores(residual), out = self.as_weights(gradient)
        cdef Py_ssize_t i
        cdef SparseRow row
        for i in range(rows.count):
            row = self.row(rows.first + i)
            if self.long_indices:
                add_row_gradient(
                    <int64_t*>self.columns + row.start, row, factors.data + i, factors.stride,
                    out, self.n_outputs, squared,
                )
            else:
                add_row_gradient(
                    <int32_t*>self.columns + row.start, row, factors.data + i, factors.stride,
                    out, self.n_outputs, squared,
                )

    cdef void copy_rows(self, Rows rows, Table out, Worker* worker) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef SparseRow row
        for i in range(rows.count):
            row = self.row(rows.first + i)
            for j in range(self.n_columns):
                out.data[j] = -self.shift[j] if self.shift else 0.0
            for j in range(row.count):
                out.data[self.index(self.columns, row.start + j)] += row.values[j]
            out.data += out.stride
