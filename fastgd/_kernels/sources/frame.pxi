# A frame: columns of numbers, each in its own dtype, and then categorical columns as their codes.
#
# The numbers are a dense X whose panels are made up a column at a time. The levels of a row are the
# stored values of a sparse row, all 1. No level is the spare column after the last.

cdef struct Piece:
    Strided rows
    Py_ssize_t first  # its first row in the column


cdef struct Codes:
    Strided rows
    const int32_t* levels  # of each code; the last serves negative codes too
    size_t last
    bint is_in_order  # whether the other levels are consecutive


ctypedef fused Code:
    int8_t
    int16_t
    int32_t


cdef inline Lookahead along_line(Strided line, Py_ssize_t distance) noexcept nogil:
    """Prefetch so many values further on: the processor follows only a few columns by itself."""
    cdef size_t address = <size_t>line.data + distance * line.step
    return Lookahead(address, ~<size_t>0, LANES * line.item_size, 0, 0, 0, 0)


cdef inline void look_up(
    const Code* data, Codes codes, Py_ssize_t count, int32_t* out, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i, step = codes.rows.stride // <Py_ssize_t>sizeof(Code)
    cdef const Py_ssize_t* picks = codes.rows.picks
    cdef int32_t first = codes.levels[0], last = codes.levels[codes.last]
    cdef uint32_t n_in_order = codes.last
    if codes.is_in_order and not picks and step == stride == 1:  # a loop that vectorises
        for i in range(count):
            out[i] = first + data[i] if <uint32_t>data[i] < n_in_order else last
        return
    for i in range(count):
        out[i * stride] = codes.levels[
            min(<size_t>data[(picks[i] if picks else i) * step], codes.last)
        ]


cdef inline void run_few_levels(
    bint scatters, const int32_t* levels, Py_ssize_t n_rows, int count, double* weights,
    double* scores,
) noexcept nogil:
    """Several columns take turns, so that sums into one level do not follow each other and wait.

    So do distant rows, as neighbours often share their levels.
    """
    cdef Py_ssize_t turn, i, quarter = n_rows // 4
    cdef double score
    cdef int j
    for turn in range(n_rows):
        i = (turn & 3) * quarter + (turn >> 2) if scatters and turn < 4 * quarter else turn
        score = scores[i]
        for j in range(count):
            if scatters:
                weights[levels[j * n_rows + i]] += score
            else:
                score += weights[levels[j * n_rows + i]]
        if not scatters:
            scores[i] = score


@cython.final
cdef class FrameSource(DenseSource):
    cdef vector[vector[Piece]] columns
    cdef vector[Codes] codes
    cdef vector[double] ones
    cdef vector[Py_ssize_t] ends  # of each categorical column's levels

    cdef int open(self, X) except -1:
        self.n_rows, self.n_columns = X.shape
        self.n_dense = len(X.numbers)
        self.columns.resize(self.n_dense)
        for j, pieces in enumerate(X.numbers):
            self.add_pieces(j, pieces)
        for codes, levels, n_levels in X.categoricals:
            self.add_codes(codes, levels, n_levels)
        if self.n_columns != self.n_dense + (self.ends.back() if self.ends.size() else 0):
            raise ValueError("the columns of the frame do not add up to its shape")
        self.row_values = self.n_dense + self.codes.size()
        self.stored = Strided(NULL, self.n_rows, self.n_dense, 8, 0, 8, UNREADABLE, NULL)
        self.stored_by_column = True
        return 0

    cdef Strided kept(self, cnp.ndarray values) except *:
        values = aligned(values)
        self.buffers.append(values)
        return rows_of(values)

    cdef int add_pieces(self, Py_ssize_t column, pieces) except -1:
        cdef Piece piece
        piece.first = 0
        for values in pieces:
            piece.rows = self.kept(values)
            self.columns[column].push_back(piece)
            piece.first += piece.rows.count
            self.n_bytes += piece.rows.count * piece.rows.item_size
        if piece.first != self.n_rows:
            raise ValueError(f"a column has {piece.first} values for {self.n_rows} rows")
        return 0

    cdef int add_codes(self, cnp.ndarray values, cnp.ndarray own, Py_ssize_t n_levels) except -1:
        """own has each code's level within this column, or -1 for none."""
        cdef Codes codes = Codes(self.kept(values), NULL, len(own) - 1, True)
        cdef Strided given = self.kept(own)
        cdef Py_ssize_t i, first = self.ends.back() if self.ends.size() else 0
        cdef int32_t level, spare = self.n_columns - self.n_dense
        if codes.rows.count != self.n_rows or codes.rows.dtype not in (INT8, INT16, INT32):
            raise TypeError("a categorical column needs a signed code for each row")
        if given.dtype != INT32 or not given.count:
            raise TypeError("the levels of the codes must be int32")
        cdef int32_t* levels = <int32_t*>allocate(self.buffers, 1, given.count)
        for i in range(given.count):
            level = (<int32_t*>(given.data + i * given.stride))[0]
            levels[i] = first + level if 0 <= level < n_levels else spare
            codes.is_in_order &= levels[i] == levels[0] + i or i == given.count - 1
        codes.levels = levels
        self.codes.push_back(codes)
        self.ones.push_back(1.0)
        self.ends.push_back(first + n_levels)
        self.n_bytes += self.n_rows * codes.rows.item_size
        return 0

    cdef int choose_rows(self, cnp.ndarray picks, cnp.ndarray shift) except -1:
        return Source.choose_rows(self, picks, shift)

    cdef int plan(self, Py_ssize_t n_outputs, bint repeated) except -1:
        DenseSource.plan(self, n_outputs, repeated)
        self.scratch_size += self.tile_rows * self.scattered_step + self.levels_size()
        self.row_work += scattered_work(self.codes.size(), n_outputs)
        return 0

    cdef Py_ssize_t levels_size(self) noexcept nogil:
        return padded(ceil_div(self.tile_rows * self.codes.size(), 2))

    cdef void convert(
        self, Rows rows, Py_ssize_t column, Py_ssize_t n_columns, Table out, bint transposes,
        double* spare, Lookahead* ahead,
    ) noexcept nogil:
        cdef Table lines = Table(spare, rows.count, 1) if transposes else out
        cdef Py_ssize_t j
        for j in range(n_columns):
            self.read_column(column + j, rows, from_entry(lines, j, 0))
        if transposes:
            transpose(as_strided(Lines(spare, n_columns, rows.count, rows.count)), out, ahead)

    cdef bint needs_no_widening(self) noexcept nogil:
        return not self.picks  # but for some columns, which panel_in_place sees to

    cdef Strided panel_in_place(
        self, Rows rows, Py_ssize_t column, Py_ssize_t n_columns, bint in_scratch, Worker* worker
    ) noexcept nogil:
        """Lines picked from all of memory: float64 where it lies, and the others from scratch."""
        cdef Strided panel = as_strided(Lines(worker.scratch, n_columns, rows.count, 1)), run
        cdef double* line
        cdef Py_ssize_t j
        cdef Piece piece
        panel.picks = <Py_ssize_t*>(worker.scratch + self.panel_size)
        for j in range(0 if in_scratch else n_columns):
            piece = self.piece_of(column + j, rows.first)
            line = worker.scratch + j * self.panel_stride
            run = flipped(some_lines(piece.rows, rows.first - piece.first, rows.count))
            if (
                run.dtype == FLOAT64 and is_direct(run)
                and not (self.shift and self.shift[column + j])
                and rows.first + rows.count <= piece.first + piece.rows.count
            ):
                line = <double*>run.data
            else:
                self.read_column(column + j, rows, Table(line, 0, 1))
            panel.picks[j] = (<Py_ssize_t>line - <Py_ssize_t>worker.scratch) // 8
        return panel

    cdef void read_column(self, Py_ssize_t column, Rows rows, Table out) noexcept nogil:
        """Each run of rows that lies in one piece is widened at once."""
        cdef Table shift = Table(self.shift + column, 0, 1) if self.shift else Table(NULL, 0, 0)
        cdef Lookahead ahead = idle_lookahead()
        cdef Py_ssize_t row = rows.first, end = rows.first + rows.count, count
        cdef Piece piece
        cdef Strided run
        while row < end:
            piece = self.piece_of(column, self.picks[row] if self.picks else row)
            run = piece.rows
            if self.picks:  # each value is a line of its own
                count = 1
                while row + count < end and 0 <= self.picks[row + count] - piece.first < run.count:
                    count += 1
                run.data = <char*>(<size_t>run.data - piece.first * run.stride)
                run.picks, run.count = self.picks + row, count
                widen_shifted(run, Table(out.data, 1, 1), shift, &ahead)
            else:
                count = min(end, piece.first + run.count) - row
                run = flipped(some_lines(run, row - piece.first, count))
                ahead = along_line(run, self.tile_rows)
                widen_shifted(run, out, Table(shift.data, shift.step, 0), &ahead)
            row, out.data = row + count, out.data + count

    cdef inline Piece piece_of(self, Py_ssize_t column, Py_ssize_t row) noexcept nogil:
        cdef Piece* pieces = self.columns[column].data()
        cdef Py_ssize_t middle, low = 0, high = self.columns[column].size()
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if pieces[middle].first <= row else (low, middle)
        return pieces[low]

    cdef inline int32_t* levels(self, Worker* worker) noexcept nogil:
        return <int32_t*>(worker.scratch + self.scratch_size - self.levels_size())

    cdef int32_t* read_levels(self, Rows rows, bint by_row, Worker* worker) noexcept nogil:
        cdef int32_t* out = self.levels(worker)
        cdef Py_ssize_t j, stride = self.codes.size() if by_row else 1
        cdef Codes codes
        for j in range(<Py_ssize_t>self.codes.size()):
            codes = self.codes[j]
            codes.rows.picks = self.picks
            codes.rows = some_lines(codes.rows, rows.first, rows.count)
            if codes.rows.dtype == INT8:
                look_up(<const int8_t*>codes.rows.data, codes, rows.count, out, stride)
            elif codes.rows.dtype == INT16:
                look_up(<const int16_t*>codes.rows.data, codes, rows.count, out, stride)
            else:
                look_up(<const int32_t*>codes.rows.data, codes, rows.count, out, stride)
            out += 1 if by_row else rows.count
        return self.levels(worker)

    cdef void add_scores(
        self, Rows rows, double* weights, double* scores, Worker* worker
    ) noexcept nogil:
        DenseSource.add_scores(self, rows, weights, scores, worker)
        self.read_levels(rows, self.n_outputs > 1, worker)
        self.run_levels(False, rows, self.scattered_weights(weights), scores, worker)

    cdef void add_gradient(
        self, Rows rows, double* residual, double* gradient, bint squared, Worker* worker
    ) noexcept nogil:
        DenseSource.add_gradient(self, rows, residual, gradient, squared, worker)
        if not squared:  # levels equal their squares, so the job copies their sums
            self.run_levels(True, rows, self.scattered_weights(gradient), residual, worker)

    cdef inline void run_levels(
        self, bint scatters, Rows rows, Table weights, double* scores, Worker* worker
    ) noexcept nogil:
        """Gather weights into scores, or scatter scores into weights."""
        cdef Py_ssize_t i, count, left = self.codes.size(), n_outputs = self.n_outputs
        cdef SparseRow row = SparseRow(self.ones.data(), 0, left)
        cdef Py_ssize_t stride = self.as_scores(scores).stride
        cdef int32_t* levels = self.levels(worker)
        if n_outputs > 1 and left:
            if scatters:
                scores = self.by_row(rows, scores, <double*>levels - self.tile_rows * weights.step)
            for i in range(rows.count):
                if scatters:
                    add_row_gradient(
                        levels, row, scores + i * weights.step, weights, n_outputs, False
                    )
                else:
                    add_row_scores(levels, row, weights, scores + i, stride, n_outputs)
                levels += left
            return
        while left > 0:  # each count is spelled out, so that it is a constant in its loop
            count = min(left, 4)
            if count == 1:
                run_few_levels(scatters, levels, rows.count, 1, weights.data, scores)
            elif count == 2:
                run_few_levels(scatters, levels, rows.count, 2, weights.data, scores)
            elif count == 3:
                run_few_levels(scatters, levels, rows.count, 3, weights.data, scores)
            else:
                run_few_levels(scatters, levels, rows.count, 4, weights.data, scores)
            levels, left = levels + count * rows.count, left - count

    cdef void add_scattered_products(
        self, Rows rows, Lines tile, Products out, Worker* worker
    ) noexcept nogil:
        cdef SparseRow row = SparseRow(self.ones.data(), 0, self.codes.size())
        cdef int32_t* levels = self.read_levels(rows, True, worker)
        cdef Py_ssize_t i, n_paired = 0
        while n_paired < row.count and self.ends[n_paired] <= out.width:
            n_paired += 1
        for i in range(rows.count):
            add_row_products(
                levels + i * row.count, row, n_paired, tile.data + i * tile.stride, tile.length, out
            )
