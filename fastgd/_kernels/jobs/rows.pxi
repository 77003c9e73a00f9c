# What every job over the rows of X shares: tiles, blocks, and their sums in a fixed order.

cdef class RowJob(Job):
    """A job over the tiles of a source, with a buffer of sums for each block."""

    cdef Source source
    cdef Strided targets, row_weights
    cdef double* sums
    cdef Py_ssize_t sums_size, sums_stride

    cdef int attach(self, Source source, cnp.ndarray y, cnp.ndarray row_weights) except -1:
        self.source = source
        self.buffers.append((y, row_weights))
        self.targets = columns_beside(source, y, "y")
        self.row_weights = columns_beside(source, row_weights, "row_weights")
        if self.row_weights.count > 1:
            raise ValueError("row_weights must be one column")
        return 0

    cdef int allocate_sums(self, Py_ssize_t size) except -1:
        self.sweep_work = self.source.row_work * self.source.n_rows
        cdef double as_doubles = 8.0 * self.source.row_values * self.source.n_rows
        cdef double n_bytes = max(self.source.n_bytes, min(as_doubles, MOST_COPY_BYTES))
        self.plan_blocks(self.source.n_tiles(), 8.0 * size / (n_bytes + 1.0))
        self.sums = allocate(self.buffers, self.n_blocks, size)
        self.sums_size = self.sums_stride = size
        return 0

    cdef void run_tile(self, Rows rows, Coming coming, double* sums, Worker* worker) noexcept nogil:
        pass

    cdef void run_block(self, Py_ssize_t block, Worker* worker) noexcept nogil:
        cdef Py_ssize_t n_streams = self.source.n_streams, tile_rows = self.source.tile_rows
        cdef Py_ssize_t first = block * self.source.n_tiles() // self.n_blocks
        cdef Py_ssize_t n_tiles = (block + 1) * self.source.n_tiles() // self.n_blocks - first
        cdef Py_ssize_t turn, index, stream = 0, front = first, spread = n_tiles // n_streams
        cdef Coming coming = Coming(0, spread * tile_rows)
        cdef double* sums = self.sums + block * self.sums_stride
        clear(sums, self.sums_size)
        for turn in range(n_tiles):
            if not self.goes_on(worker, self.source.row_work * tile_rows):
                return
            index = front + stream * spread if turn < n_streams * spread else first + turn
            coming.first = (front + 1) * tile_rows + stream * tile_rows // STREAMS
            self.run_tile(self.source.tile(index), coming, sums, worker)
            stream += 1
            if stream == n_streams:
                stream, front = 0, front + 1

    cdef bint add_up(self, Worker* caller) noexcept nogil:
        """Sweep, and leave the totals in the first block's sums. False if the job was stopped."""
        cdef Py_ssize_t block, i
        cdef double* totals = self.sums
        cdef double* sums
        if not self.sweep(caller):
            return False
        self.source.end_sweep()
        for block in range(1, self.n_blocks):
            sums = totals + block * self.sums_stride
            for i in range(self.sums_size // LANES):
                store(totals + i * LANES, load(totals + i * LANES) + load(sums + i * LANES))
        return True

    cdef void lead(self, Worker* caller) noexcept nogil:
        self.add_up(caller)

    cdef inline void read_targets(self, Rows rows, double* out, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t line
        for line in range(self.targets.count):
            clear(out + line * stride + padded(rows.count) - PADDING, PADDING)
        widen(part_of_lines(self.targets, rows.first, rows.count), out, stride)

    cdef void read_row_weights(self, Rows rows, double* out) noexcept nogil:
        cdef Py_ssize_t i
        if self.row_weights.data:
            widen(part_of_lines(self.row_weights, rows.first, rows.count), out, 0)
        else:
            for i in range(ceil_div(rows.count, LANES)):
                store(out + i * LANES, splat(1.0))
        for i in range(rows.count, padded(rows.count)):
            out[i] = 0.0
