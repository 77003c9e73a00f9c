# The Gram matrix of [1, X - shift, y - shift], from which come the moments and the Hessians.
#
# A tile is copied into scratch as rows times the roots of their weights, and then multiplied by
# itself with the scaled sums. Only the blocks that reach the lower triangle are computed, and not
# the products of two targets, which would make the cost quadratic in their number.
# Scattered columns stay out of the tile, and cost only their stored values.

@cython.final
cdef class Gram(RowJob):
    cdef Py_ssize_t size, stride  # of a row of the tile
    cdef Py_ssize_t width, products_stride  # of a row of the products, which the squares follow
    cdef Py_ssize_t band  # the rows of the sums that share one reading of the tile
    cdef Table target_shift
    cdef Py_ssize_t n_scattered, scattered_width, scattered_stride  # their sums follow the squares

    cdef inline Products scattered(self, double* sums) noexcept nogil:
        sums += self.size * self.products_stride + self.stride
        return Products(sums, self.scattered_stride, self.scattered_width)

    cdef void run_tile(self, Rows rows, Coming coming, double* sums, Worker* worker) noexcept nogil:
        cdef Table tile = Table(worker.scratch + self.source.scratch_size, self.stride, 1)
        cdef Py_ssize_t first = 0, group, length, i, j
        cdef double* squares = sums + self.size * self.products_stride
        self.source.expect(coming, max(self.size // (2 * GROUP), 1), 0, worker)
        self.read_tile(rows, tile, worker)
        if self.n_scattered:
            self.source.add_scattered_products(
                rows, Lines(tile.data, rows.count, self.size, tile.stride), self.scattered(sums),
                worker,
            )
        while first < self.size:
            group = self.size - first  # a last group of one would be slow, so share it out
            group = min(group, self.band) if group != self.band + 1 else (group + 1) // 2
            length = min(first + group, self.width)
            if not self.goes_on(worker, <double>rows.count * length * group):
                return
            add_product(
                False, as_strided(Lines(tile.data, rows.count, length, tile.stride)),
                Table(tile.data + first, 1, tile.stride),
                Table(sums + first * self.products_stride, self.products_stride, 1), group,
                &worker.ahead,
            )
            first += group
        for i in range(rows.count if self.width < self.size else 0):
            for j in range(self.width, self.size):
                squares[j] += tile.data[i * tile.stride + j] * tile.data[i * tile.stride + j]

    cdef void read_tile(self, Rows rows, Table tile, Worker* worker) noexcept nogil:
        cdef double* roots = tile.data + self.source.tile_rows * tile.stride
        cdef double* row
        cdef double root
        cdef Py_ssize_t i, j, size = self.size
        self.source.copy_rows(rows, from_entry(tile, 0, 1), worker)
        if self.targets.data:
            widen_shifted(
                flipped(part_of_lines(self.targets, rows.first, rows.count)),
                from_entry(tile, 0, 1 + self.source.n_dense), self.target_shift, &worker.ahead,
            )
        for i in range(rows.count):
            tile.data[i * tile.stride] = 1.0
        if self.row_weights.data:
            self.read_row_weights(rows, roots)
            for i in range(rows.count):
                row, root = tile.data + i * tile.stride, sqrt(roots[i])
                for j in range(size):
                    row[j] *= root

    cdef cnp.ndarray products(self, Py_ssize_t width):
        cdef cnp.ndarray result = new_array(self.size, width)
        cdef double* out = <double*>cnp.PyArray_DATA(result)
        cdef Py_ssize_t first, i, j, stride = self.products_stride
        for first in range(0, width, 16):  # a few rows at a time, as the mirror writes columns
            PyErr_CheckSignals()
            for j in range(min(first + 16, width)):
                for i in range(max(first, j), min(first + 16, width)):
                    out[i * width + j] = out[j * width + i] = self.sums[i * stride + j]
        copy_lines(
            Lines(self.sums + width * stride, self.size - width, width, stride),
            Table(out + width * width, width, 1),
        )
        return result

    cdef cnp.ndarray diagonal(self):
        cdef cnp.ndarray result = np.empty(self.size)
        cdef double* out = <double*>cnp.PyArray_DATA(result)
        cdef Py_ssize_t i
        for i in range(self.size):
            out[i] = self.sums[(i if i < self.width else self.size) * self.products_stride + i]
        return result

    cdef tuple with_scattered(self, cnp.ndarray dense, cnp.ndarray diagonal):
        """Put the scattered columns between the dense ones and the targets."""
        cdef cnp.npy_intp[2] shape = [self.n_scattered, self.scattered_stride]
        sums = cnp.PyArray_SimpleNewFromData(
            2, shape, cnp.NPY_FLOAT64, self.scattered(self.sums).data
        )
        cdef Py_ssize_t first = 1 + self.source.n_dense, end = first + self.n_scattered
        cdef Py_ssize_t width = self.scattered_width, pairs = padded(self.size)
        result = new_array(self.size + self.n_scattered, first + width)
        result[:first, :first], result[end:, :first] = dense[:first], dense[first:]
        result[:first, first:] = sums[:width, :first].T
        result[end:, first:] = sums[:width, first : self.size].T
        result[first:end, :first] = sums[:, :first]
        result[first:end, first:] = sums[:, pairs : pairs + width]
        square = result[first : first + width, first:]
        square += sums[:width, pairs : pairs + width].T
        np.fill_diagonal(square, square.diagonal() / 2)
        # Those beyond the width are levels, which equal their squares.
        squares = diagonal[:first], square.diagonal(), sums[width:, 0], diagonal[first:]
        return result, np.concatenate(squares)


def gram(
    X, cnp.ndarray shift not None, *, cnp.ndarray y=None, cnp.ndarray row_weights=None,
    cnp.ndarray picks=None, width=None,
):
    """A.T @ diag(row_weights) @ A for A = [1, [X[picks], y] - shift].

    The result is the matrix without the columns of y, and its whole diagonal. shift has no entries
    for scattered columns; a sparse X is made dense, a tile at a time, if it has them. A width
    keeps only so many columns, and must end where a categorical column of a frame does.
    """
    cdef Gram job = Gram.__new__(Gram)
    cdef Py_ssize_t n_columns = len(shift) - rows_of(y).length
    shift = aligned(np.ascontiguousarray(shift))
    job.attach(source_of(X, picks, shift[:n_columns]), y, row_weights)
    job.n_scattered = job.source.n_columns - n_columns
    job.scattered_width = job.n_scattered if width is None else width - 1 - n_columns
    if not 0 <= job.scattered_width <= job.n_scattered or (
        job.scattered_width < job.n_scattered and not isinstance(job.source, FrameSource)
    ):
        raise ValueError("only the levels of a frame can be left out")
    job.size = n_columns + job.targets.count + 1
    job.target_shift = Table(table_of(shift, job.size - 1, 1).data + n_columns, 0, 1)
    job.width = min(job.size, padded(n_columns + 2))  # a first target needs no loop of its own
    job.stride, job.products_stride = line_stride(job.size), line_stride(job.width)
    # A tile fits the first-level cache if it can; if not, it is long enough to repay its sums.
    cdef Py_ssize_t fewest_rows = 48 if job.size < 200 else 96 if job.size < 1000 else 128
    job.source.tile_rows = min(max(TILE_VALUES * 3 // 2 // job.stride, fewest_rows), 256) & -PADDING
    job.band = GROUP * min(1 + job.size // (32 * GROUP), 16)
    job.source.row_work = (job.width + 32.0) * (2 * job.size - job.width) / 3.0
    job.source.scratch_size = job.source.tile_rows * job.stride + job.source.levels_size()
    job.scratch_size = job.source.scratch_size + job.source.tile_rows * (job.stride + 1)
    sums_size = <object>job.size * job.products_stride + job.stride
    if job.n_scattered:  # with a spare line, and a spare entry in each
        job.scattered_stride = line_stride(padded(job.size) + job.scattered_width + 1)
        sums_size += (<object>job.n_scattered + 1) * job.scattered_stride
        stored = job.source.row_values - n_columns
        job.source.row_work += scattered_work(stored * (stored + job.size) / 2, 1)
    job.allocate_sums(sums_size)
    job.run(job, 1)
    products, diagonal = job.products(n_columns + 1), job.diagonal()
    return job.with_scattered(products, diagonal) if job.n_scattered else (products, diagonal)
