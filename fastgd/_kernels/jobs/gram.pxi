# The Gram matrix of [1, X - shift, y - shift], from which come the moments and the Hessians.
#
# A tile is copied into scratch as rows times the roots of their weights, and then multiplied by
# itself with the scaled sums. Only the blocks that reach the lower triangle are computed, and not
# the products of two targets, which would make the cost quadratic in their number.

@cython.final
cdef class Gram(RowJob):
    cdef Py_ssize_t size, stride  # of a row of the tile
    cdef Py_ssize_t width, products_stride  # of a row of the products, which the squares follow
    cdef Py_ssize_t band  # the rows of the sums that share one reading of the tile
    cdef Table target_shift

    cdef void run_tile(self, Rows rows, Coming coming, double* sums, Worker* worker) noexcept nogil:
        cdef Table tile = Table(worker.scratch + self.source.scratch_size, self.stride, 1)
        cdef Py_ssize_t first = 0, group, length, i, j
        cdef double* squares = sums + self.size * self.products_stride
        self.source.expect(coming, max(self.size // (2 * GROUP), 1), 0, worker)
        self.read_tile(rows, tile, worker)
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
                from_entry(tile, 0, 1 + self.source.n_columns), self.target_shift, &worker.ahead,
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


def gram(
    X, cnp.ndarray shift not None, *, cnp.ndarray y=None, cnp.ndarray row_weights=None,
    cnp.ndarray picks=None,
):
    """A.T @ diag(row_weights) @ A for A = [1, [X[picks], y] - shift].

    The result is the matrix without the columns of y, and its whole diagonal.
    """
    cdef Gram job = Gram.__new__(Gram)
    cdef Py_ssize_t n_columns = X.shape[1]
    shift = aligned(np.ascontiguousarray(shift))
    job.attach(source_of(X, picks, shift[:n_columns]), y, row_weights)
    job.size = n_columns + job.targets.count + 1
    job.target_shift = Table(table_of(shift, job.size - 1, 1).data + n_columns, 0, 1)
    job.width = min(job.size, padded(n_columns + 2))  # a first target needs no loop of its own
    job.stride, job.products_stride = line_stride(job.size), line_stride(job.width)
    # A tile fits the first-level cache if it can; if not, it is long enough to repay its sums.
    cdef Py_ssize_t fewest_rows = 48 if job.size < 200 else 96 if job.size < 1000 else 128
    job.source.tile_rows = min(max(TILE_VALUES * 3 // 2 // job.stride, fewest_rows), 256) & -PADDING
    job.band = GROUP * min(1 + job.size // (32 * GROUP), 16)
    job.source.row_work = (job.width + 32.0) * (2 * job.size - job.width) / 3.0
    job.source.scratch_size = job.source.tile_rows * job.stride
    job.scratch_size = job.source.tile_rows * (2 * job.stride + 1)
    job.allocate_sums(<object>job.size * job.products_stride + job.stride)
    job.run(job, 1)
    return job.products(n_columns + 1), job.diagonal()
