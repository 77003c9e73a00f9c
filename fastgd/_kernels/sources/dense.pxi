# Dense X, cut into tiles of rows that stay in cache between the scores and the gradient.
#
# A tile too wide for the cache is cut again, into panels of columns. A panel is read in place when
# it is float64 and lies the right way. Otherwise it is widened, shifted or transposed into scratch,
# or, if X is small and will be read often, into a copy that the first sweep fills.

cdef enum:
    TILE_VALUES = 3072  # half of a first-level cache
    PANEL_VALUES = 1 << 16  # half of a second-level cache
    CACHED_BYTES = 1 << 22  # up to here X stays in cache, and prefetching only costs
    CACHED_COPY_BYTES = 1 << 24  # an aligned copy only pays while it stays in cache
    UNCACHED_BYTES = 1 << 25  # from here on, most of X comes from memory
    MANY_COLUMNS = 1024  # with more, no tile of an X that is stored by column stays in cache


cdef class DenseSource(Source):
    cdef Strided stored  # the rows of X
    cdef bint stored_by_column, by_column  # whether lines are columns: in X, and in a panel
    cdef bint in_place, prefetches
    cdef Py_ssize_t panel_columns, n_panels, panel_size, panel_stride
    cdef double* copy
    cdef bint copy_is_filled

    cdef int open(self, X) except -1:
        self.stored = rows_of(X)
        self.n_rows, self.n_columns = self.stored.count, self.stored.length
        self.row_values = self.n_dense = self.n_columns
        self.n_bytes = self.row_values * self.n_rows * self.stored.item_size
        self.stored_by_column = self.n_dense == 1 or (
            self.n_rows > 1 and abs(self.stored.stride) < abs(self.stored.step)
        )
        return 0

    cdef int choose_rows(self, cnp.ndarray picks, cnp.ndarray shift) except -1:
        Source.choose_rows(self, picks, shift)
        self.stored.picks = self.picks
        self.stored_by_column &= picks is None
        cdef Py_ssize_t step = self.stored.stride if self.stored_by_column else self.stored.step
        self.prefetches = (
            picks is None and step == self.stored.item_size and self.n_bytes > CACHED_BYTES
        )
        return 0

    cdef int plan(self, Py_ssize_t n_outputs, bint repeated) except -1:
        cdef bint copied = self.plan_layout(n_outputs, repeated)
        self.plan_weights(n_outputs)
        self.plan_tiles(copied)
        if copied:
            self.copy = allocate(self.buffers, self.n_tiles() * self.n_panels, self.panel_size)
        self.plan_prefetching()
        self.scratch_size = self.panel_size + self.tile_rows * self.panel_columns
        self.row_work = (self.n_dense + 24.0) * (n_outputs + 2.0)
        return 0

    cdef bint plan_layout(self, Py_ssize_t n_outputs, bint repeated) noexcept:
        """Choose which way the lines run, and return whether to keep a copy."""
        # Vectors along short rows are mostly padding, and each ends in a sum over its lanes.
        # Transposing a tile in every sweep pays for the narrowest X; doing it once, for much wider.
        cdef bint narrow = 8 * self.n_dense < LANES * min(3 * (n_outputs + 1), 18)
        cdef bint awkward = self.n_dense > MANY_COLUMNS if self.stored_by_column else narrow
        cdef bint copied = repeated and 8.0 * self.n_rows * self.n_dense <= (
            MOST_COPY_BYTES if awkward else CACHED_COPY_BYTES
        )
        if copied:
            self.by_column = self.n_dense < LANES * min(3 * (n_outputs + 1), 16)
            self.by_column &= self.n_rows >= LANES
        else:
            self.by_column = self.stored_by_column or (narrow and self.n_rows >= LANES)
        self.in_place = (
            not copied and self.by_column == self.stored_by_column and self.needs_no_widening()
        )
        if self.stored.dtype == UINT8 and n_outputs > 2 * GROUP and not self.by_column:
            self.in_place = False  # widening bytes once beats doing so for each group of outputs
        return copied

    cdef void plan_tiles(self, bint copied) noexcept:
        cdef Py_ssize_t n_outputs = self.n_outputs, fewest_rows, panel_columns
        if self.by_column:
            fewest_rows = 256 if copied and n_outputs >= 3 else 128
        else:
            fewest_rows = 32 if n_outputs > 5 else 16 if n_outputs > 1 else 8
        cdef Py_ssize_t row_bytes = self.n_dense * (self.stored.item_size if self.in_place else 8)
        self.tile_rows = max(8 * TILE_VALUES // max(row_bytes, 1), fewest_rows)
        self.tile_rows = min(self.tile_rows, 512 if n_outputs == 1 else 256) & -PADDING
        panel_columns = PANEL_VALUES // self.tile_rows
        # Panels that need no converting are free, so they are cut to suit the caches.
        cdef bint is_streamed = self.by_column and self.in_place and self.n_bytes > CACHED_BYTES
        if is_streamed and (self.n_dense > 24 or not self.prefetches):
            # A few long columns at a time, as the processor's own prefetcher can follow.
            self.tile_rows = 1024 if n_outputs < 3 else 512 if n_outputs <= 16 else 256
            panel_columns = 8 if n_outputs < 3 else 16
        elif (copied or self.in_place) and n_outputs > (2 if self.by_column else 5):
            panel_columns = 256 if self.by_column or self.n_dense <= 2048 else 512
        elif (copied or self.in_place) and not self.by_column:
            panel_columns = PANEL_VALUES // 2
        if self.n_rows < 8 * self.tile_rows:
            self.tile_rows = self.even_tile_rows()
        self.n_panels = max(ceil_div(self.n_dense, panel_columns), 1)
        self.panel_columns = padded(ceil_div(self.n_dense, self.n_panels))
        if self.n_panels > 1:
            self.n_panels = ceil_div(self.n_dense, self.panel_columns)
        if self.by_column:
            self.panel_stride = line_stride(self.tile_rows)
            self.panel_size = self.panel_stride * min(self.panel_columns, self.n_dense)
        else:
            self.panel_stride = line_stride(self.panel_columns)
            self.panel_size = self.panel_stride * self.tile_rows

    cdef void plan_prefetching(self) noexcept:
        """A large tile that is read in place has long lines, which the processor fetches best."""
        cdef Py_ssize_t row_bytes = self.n_dense * self.stored.item_size
        cdef bint is_large = self.tile_rows * row_bytes > 2 * PANEL_VALUES
        if self.copy or (self.in_place and is_large and (self.by_column or self.n_outputs <= 5)):
            self.prefetches = False
        if self.prefetches and self.stored.stride == row_bytes and self.n_bytes > UNCACHED_BYTES:
            if self.n_outputs < 3 and row_bytes >= 256:  # where memory is the limit
                self.n_streams = STREAMS

    cdef Py_ssize_t even_tile_rows(self) noexcept:
        """Few rows go into one tile, or into an even number of like tiles for two threads."""
        cdef Py_ssize_t n_tiles = self.n_tiles()
        if n_tiles > 1 or self.n_rows * self.n_dense > PANEL_VALUES // 4:
            n_tiles += n_tiles % 2
        return padded(ceil_div(self.n_rows, n_tiles)) if n_tiles else PADDING

    cdef bint needs_no_widening(self) noexcept nogil:
        cdef Strided lines = flipped(self.stored) if self.stored_by_column else self.stored
        return is_direct(lines) and not self.shift

    cdef inline Strided stored_lines(
        self, Rows rows, Py_ssize_t column, Py_ssize_t n_columns
    ) noexcept nogil:
        cdef Strided part = some_lines(self.stored, rows.first, rows.count)
        part = part_of_lines(part, column, n_columns)
        return flipped(part) if self.stored_by_column else part

    cdef void convert(
        self, Rows rows, Py_ssize_t column, Py_ssize_t n_columns, Table out, bint transposes,
        double* spare, Lookahead* ahead,
    ) noexcept nogil:
        cdef Table shift = Table(NULL, 0, 0)
        cdef Strided source = self.stored_lines(rows, column, n_columns), direct = source
        if self.shift:
            shift = Table(self.shift + column, self.stored_by_column, not self.stored_by_column)
        if not transposes:
            widen_shifted(source, out, shift, ahead)
            return
        if not self.needs_no_widening():
            direct = as_strided(Lines(spare, source.count, source.length, source.length))
            if source.stride == source.length * source.step and not (self.shift or self.picks):
                source.count, source.length = 1, source.count * source.length  # one long line
            widen_shifted(source, Table(spare, direct.length, 1), shift, ahead)
        transpose(direct, out, ahead)

    cdef Strided panel_in_place(
        self, Rows rows, Py_ssize_t column, Py_ssize_t n_columns, bint in_scratch, Worker* worker
    ) noexcept nogil:
        return self.stored_lines(rows, column, n_columns)

    cdef inline Strided panel(
        self, Rows rows, Py_ssize_t index, bint in_scratch, Worker* worker
    ) noexcept nogil:
        """A direct panel. in_scratch says that scratch holds it already, if it is needed there."""
        cdef Py_ssize_t column = index * self.panel_columns
        cdef Py_ssize_t n_columns = min(self.panel_columns, self.n_dense - column)
        cdef Lines panel = Lines(worker.scratch, rows.count, n_columns, self.panel_stride)
        if self.in_place:
            return self.panel_in_place(rows, column, n_columns, in_scratch, worker)
        if self.by_column:
            panel.count, panel.length = n_columns, rows.count
        if self.copy:
            panel.data = (
                self.copy + (rows.first // self.tile_rows * self.n_panels + index) * self.panel_size
            )
        if not (self.copy_is_filled or in_scratch):
            self.convert(
                rows, column, n_columns, Table(panel.data, panel.stride, 1),
                self.by_column != self.stored_by_column, worker.scratch + self.panel_size,
                &worker.ahead,
            )
        return as_strided(panel)

    cdef void end_sweep(self) noexcept nogil:
        if self.copy and not self.copy_is_filled:
            self.copy_is_filled = True

    cdef void expect(
        self, Coming coming, Py_ssize_t n_products, Py_ssize_t other_reads, Worker* worker
    ) noexcept nogil:
        if not self.prefetches:
            return
        cdef Rows rows = Rows(coming.first, self.tile_rows)
        cdef Strided lines = self.stored_lines(rows, 0, self.n_dense)
        if self.n_streams > 1:
            lines.count, lines.stride = self.n_streams, coming.spread * lines.stride
            lines.length = 256 // lines.item_size
        elif lines.stride == lines.length * lines.step:
            lines.count, lines.length = 1, lines.count * lines.length
        # Every product loops over the tile once, and so does converting it.
        cdef Py_ssize_t reads = self.n_dense * (n_products + (not self.in_place)) + other_reads
        worker.ahead.pace = ceil_div(LANES * lines.item_size * self.n_dense, reads)
        worker.ahead.address = <size_t>lines.data & ~<size_t>63
        worker.ahead.strip_bytes = lines.length * lines.step + <size_t>lines.data % 64
        worker.ahead.strip_end = worker.ahead.address + worker.ahead.strip_bytes
        worker.ahead.strip_stride = lines.stride
        worker.ahead.strips_left = worker.ahead.n_strips = lines.count

    cdef void add_scores(
        self, Rows rows, double* weights, double* scores, Worker* worker
    ) noexcept nogil:
        cdef Py_ssize_t index
        cdef Strided panel
        for index in range(self.n_panels):
            panel = self.panel(rows, index, False, worker)
            add_product(
                not self.by_column, panel, self.as_weights(weights + index * self.panel_columns),
                self.as_scores(scores), self.n_outputs, &worker.ahead,
            )

    cdef void add_gradient(
        self, Rows rows, double* residual, double* gradient, bint squared, Worker* worker
    ) noexcept nogil:
        cdef Py_ssize_t index
        cdef Strided panel
        for index in range(self.n_panels - 1, -1, -1):  # the last is the freshest in cache
            panel = self.panel(rows, index, self.n_panels == 1, worker)
            if squared:
                panel = squares_of(panel, worker.scratch, self.panel_stride)
            add_product(
                self.by_column, panel, self.as_scores(residual),
                self.as_weights(gradient + index * self.panel_columns), self.n_outputs,
                &worker.ahead,
            )

    cdef void copy_rows(self, Rows rows, Table out, Worker* worker) noexcept nogil:
        self.convert(
            rows, 0, self.n_dense, out, self.stored_by_column, worker.scratch, &worker.ahead
        )


cdef Strided squares_of(Strided panel, double* out, Py_ssize_t stride) noexcept nogil:
    cdef Strided squares = as_strided(Lines(out, panel.count, panel.length, stride))
    cdef Py_ssize_t _line, at, whole = panel.length & -LANES
    cdef Vec values
    if panel.dtype != FLOAT64 or panel.picks:
        widen(panel, out, stride)
        panel = squares
    for _line in range(panel.count):
        for at in range(whole // LANES):
            values = load(<double*>panel.data + at * LANES)
            store(out + at * LANES, values * values)
        if whole < panel.length:
            values = load_first(<double*>panel.data + whole, panel.length - whole)
            store(out + whole, values * values)
        panel.data += panel.stride
        out += stride
    return squares
