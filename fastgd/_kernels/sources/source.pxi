# What the fused pass and the Gram matrix need from X, whatever its storage format.
#
# The first columns of X are dense: they are read as tiles, and each output's weights lie together.
# The others are scattered: a row names the few that it has, and the weights of one column lie
# together, so that a stored value costs one cache miss whatever the number of outputs.

cdef enum:
    MOST_COPY_BYTES = 64_000_000  # beyond this, memory counts: X is read in place, and sums are few
    STREAMS = 4  # memory delivers a quarter more to several distant streams than to one


cdef struct Rows:
    Py_ssize_t first
    Py_ssize_t count


cdef struct Coming:
    # Where the rows to prefetch start: at first in one stream, and spread rows on in each next.
    Py_ssize_t first
    Py_ssize_t spread


cdef struct Products:
    # A line for each scattered column: its products with the dense row, then with width others.
    double* data
    Py_ssize_t stride
    Py_ssize_t width


cdef class Source:
    cdef list buffers
    cdef Py_ssize_t n_rows, n_columns, n_dense
    cdef Py_ssize_t* picks  # if not NULL, row i is the stored row picks[i]
    cdef double* shift  # if not NULL, subtracted from the dense columns
    cdef double row_values  # stored values in a mean row
    cdef double n_bytes
    # Set by plan:
    cdef Py_ssize_t n_outputs, tile_rows, scratch_size
    cdef Py_ssize_t weights_stride, scattered_step, weights_size  # and those of the gradient
    cdef double row_work
    cdef Py_ssize_t n_streams  # the parts of a block, whose tiles take turns

    cdef int open(self, X) except -1:
        raise NotImplementedError

    cdef int choose_rows(self, cnp.ndarray picks, cnp.ndarray shift) except -1:
        if picks is not None:
            picks = np.ascontiguousarray(picks, np.intp)
            if len(picks) and not 0 <= picks.min() <= picks.max() < self.n_rows:
                raise IndexError("a picked row lies outside X")
            self.buffers.append(picks)
            self.picks, self.n_rows = <Py_ssize_t*>cnp.PyArray_DATA(picks), len(picks)
        if shift is not None:
            shift = aligned(shift)
            table_of(shift, self.n_dense, 1)
            self.shift = allocate(self.buffers, 1, self.n_dense)
            widen(flipped(rows_of(shift)), self.shift, 0)
        return 0

    cdef int plan(self, Py_ssize_t n_outputs, bint repeated) except -1:
        """Choose tiles and layouts for a fused pass, from the shape alone."""
        raise NotImplementedError

    cdef void plan_weights(self, Py_ssize_t n_outputs) noexcept:
        cdef Py_ssize_t n_scattered = self.n_columns - self.n_dense
        self.n_outputs, self.weights_stride = n_outputs, line_stride(self.n_dense)
        self.scattered_step = 1 if n_outputs == 1 else LANES * ceil_div(n_outputs, LANES)
        self.weights_size = n_outputs * self.weights_stride
        if n_scattered:  # and a spare column, whose weights stay 0
            self.weights_size += padded((n_scattered + 1) * self.scattered_step)

    cdef Py_ssize_t levels_size(self) noexcept nogil:
        """The end of the scratch, which holds the scattered columns of a tile if they need it."""
        return 0

    cdef void end_sweep(self) noexcept nogil:
        pass

    cdef void expect(
        self, Coming coming, Py_ssize_t n_products, Py_ssize_t other_reads, Worker* worker
    ) noexcept nogil:
        """Have a tile's worth of rows prefetched during the work on the current tile.

        That work is so many products, and what equals other_reads more values in each row.
        """

    cdef void add_scores(
        self, Rows rows, double* weights, double* scores, Worker* worker
    ) noexcept nogil:
        pass

    cdef void add_gradient(
        self, Rows rows, double* residual, double* gradient, bint squared, Worker* worker
    ) noexcept nogil:
        """gradient += residual @ X[rows], after add_scores. squared, for X**2, must come last."""

    cdef void copy_rows(self, Rows rows, Table out, Worker* worker) noexcept nogil:
        """Write the dense columns, shifted, with the help of scratch of their padded size."""

    cdef void add_scattered_products(
        self, Rows rows, Lines tile, Products out, Worker* worker
    ) noexcept nogil:
        """The lines of tile are the dense rows, each times its first value."""

    cdef inline double* by_row(self, Rows rows, double* residual, double* spare) noexcept nogil:
        """With each row's outputs together. Gathering them row by row would stall every load."""
        cdef Lookahead idle = idle_lookahead()
        cdef Lines lines = Lines(residual, self.n_outputs, rows.count, line_stride(self.tile_rows))
        if self.n_outputs == 1:
            return residual
        transpose(as_strided(lines), Table(spare, self.scattered_step, 1), &idle)
        return spare

    cdef inline Table as_weights(self, double* values) noexcept nogil:
        return Table(values, self.weights_stride, 1)

    cdef inline Table scattered_weights(self, double* values) noexcept nogil:
        return Table(values + self.n_outputs * self.weights_stride, 1, self.scattered_step)

    cdef inline Table as_scores(self, double* values) noexcept nogil:
        return Table(values, line_stride(self.tile_rows), 1)

    cdef inline Rows tile(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t first = index * self.tile_rows
        return Rows(first, min(self.tile_rows, self.n_rows - first))

    cdef inline Py_ssize_t n_tiles(self) noexcept nogil:
        return ceil_div(self.n_rows, self.tile_rows)


cdef Source source_of(X, cnp.ndarray picks, cnp.ndarray shift):
    cdef Source source
    if cnp.PyArray_Check(X):
        source = DenseSource.__new__(DenseSource)
    elif hasattr(X, "indptr"):
        source = SparseSource.__new__(SparseSource)
    else:
        source = FrameSource.__new__(FrameSource)
    source.buffers, source.n_streams = [X], 1
    source.open(X)
    source.choose_rows(picks, shift)
    return source


cdef Strided columns_beside(Source source, cnp.ndarray array, name) except *:
    """The columns of an array that has an entry for each row of the source."""
    cdef Strided rows = rows_of(array)
    if array is not None and rows.count != source.n_rows:
        raise ValueError(f"{name} has {rows.count} rows for {source.n_rows} rows of X")
    return flipped(rows)
