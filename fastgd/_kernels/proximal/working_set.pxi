# The columns that a sparse fit works on, each packed into one run of memory, and their products.
#
# Unknown number u is the coefficient of column u // k for output u % k. A "line set" is k lines of
# a value for each row, such as the scores.

cdef enum:
    DOT_COLUMNS = 64
    DOT_ROWS = 2048  # of a tile, so that its part of the other factor stays in cache
    DOT_BLOCKS = 32
    SLOW = 4  # the work of a multiply-add that waits for its column to come from cache
    SCATTERED = 24  # and of one at an index


cdef struct Column:
    const double* values
    const int32_t* rows  # NULL if it is dense
    Py_ssize_t count


cdef struct Dots:
    const Py_ssize_t* unknowns
    Py_ssize_t count
    double* line_sets
    Py_ssize_t n_sets
    Table out


cdef inline double column_dot(Column column, const double* line) noexcept nogil:
    cdef double even = 0.0, odd = 0.0
    cdef Py_ssize_t i
    if not column.rows:
        return dot_product(column.values, line, column.count)
    for i in range(column.count // 2):
        even += column.values[2 * i] * line[column.rows[2 * i]]
        odd += column.values[2 * i + 1] * line[column.rows[2 * i + 1]]
    if column.count % 2:
        even += column.values[column.count - 1] * line[column.rows[column.count - 1]]
    return even + odd


cdef inline void add_column(
    Column column, double scale, const double* weights, double* line
) noexcept nogil:
    """line += scale * weights * column. NULL stands for weights of 1."""
    cdef Py_ssize_t i
    if column.rows:
        for i in range(column.count):
            line[column.rows[i]] += (
                scale * column.values[i] * (weights[column.rows[i]] if weights else 1.0)
            )
    else:
        for i in range(column.count):
            line[i] += scale * column.values[i] * (weights[i] if weights else 1.0)


cdef inline double size_of_dot(Column column, const double* line, bint squared) noexcept nogil:
    """The sum of the absolute terms of column @ line, or of column**2 @ line."""
    cdef double total = 0.0, value
    cdef Vec values, sums = splat(0.0)
    cdef Py_ssize_t i
    for i in range(0 if column.rows else ceil_div(column.count, LANES)):
        values = load(column.values + i * LANES)
        values = values * load(line + i * LANES) * (values if squared else splat(1.0))
        sums = sums + larger(values, -values)
    for i in range(column.count if column.rows else 0):
        value = column.values[i]
        total += fabs(value * line[column.rows[i]] * (value if squared else 1.0))
    add_lane_sums(&total, &sums, 1)
    return total


cdef class WorkingSet(Job):
    cdef vector[Column] columns
    cdef Py_ssize_t n_rows, n_outputs, stride, size  # the last is that of a line set
    cdef Dots request

    cdef double* new_lines(self, Py_ssize_t count) except NULL:
        cdef double* lines = allocate(self.buffers, count, self.stride)
        clear(lines, count * self.stride)
        return lines

    def add_dense(self, cnp.ndarray block not None, cnp.ndarray centre not None):
        """Copy the columns of block - centre."""
        cdef Py_ssize_t j, count = len(centre)
        table_of(block, self.n_rows, count)
        cdef Table shift = table_of(centre, count, 1)
        cdef double* lines = self.new_lines(count)
        cdef Lookahead idle = idle_lookahead()
        if shift.stride != 1 and count > 1:
            raise ValueError("the centre must be contiguous")
        widen_shifted(
            flipped(rows_of(block)), Table(lines, self.stride, 1), Table(shift.data, 1, 0), &idle
        )
        for j in range(count):
            self.columns.push_back(Column(lines + j * self.stride, NULL, self.n_rows))

    def add_sparse(self, block):
        """Keep the columns of a CSC matrix with checked indices."""
        cdef cnp.ndarray values = np.require(block.data, np.float64, ["C", "A"])
        cdef cnp.ndarray rows = np.require(block.indices, np.int32, ["C", "A"])
        cdef Py_ssize_t start = 0, end
        if block.format != "csc" or block.shape[0] != self.n_rows or self.n_rows >= 2**31:
            raise ValueError(f"the kernels expected CSC with {self.n_rows} rows, under 2**31")
        self.buffers.append((values, rows))
        for end in block.indptr[1:].tolist():
            self.columns.push_back(
                Column(<double*>values.data + start, <int32_t*>rows.data + start, end - start)
            )
            start = end

    cdef inline Column column_of(self, Py_ssize_t unknown) noexcept nogil:
        return self.columns[unknown // self.n_outputs if self.n_outputs > 1 else unknown]

    cdef inline Py_ssize_t output_of(self, Py_ssize_t unknown) noexcept nogil:
        return unknown % self.n_outputs if self.n_outputs > 1 else 0

    cdef inline double* line_of(self, Py_ssize_t unknown, double* line_set) noexcept nogil:
        return line_set + self.output_of(unknown) * self.stride

    cdef double work_of(
        self, const Py_ssize_t* unknowns, Py_ssize_t count, double of_dense=SLOW
    ) noexcept nogil:
        """Of one product with these unknowns' columns."""
        cdef double work = 0.0
        cdef Py_ssize_t i
        cdef Column column
        for i in range(count):
            column = self.column_of(unknowns[i])
            work += (column.count + 8) * (SCATTERED if column.rows else of_dense)
        return work

    cdef void dots(self, Dots request, Worker* caller) noexcept nogil:
        """out[s, i] = the column of unknowns[i] times its line of line set s."""
        cdef double work = self.work_of(request.unknowns, request.count)
        self.request = request
        if self.n_workers > 1 and work * (1 + request.n_sets // SLOW) > 4 * BLOCK_WORK:
            self.sweep(caller)
        else:
            self.run_dots(0, request.count, caller)

    cdef void run_block(self, Py_ssize_t block, Worker* worker) noexcept nogil:
        cdef Py_ssize_t groups = ceil_div(self.request.count, PADDING)
        self.run_dots(
            block * groups // self.n_blocks * PADDING,
            min((block + 1) * groups // self.n_blocks * PADDING, self.request.count), worker,
        )

    cdef void run_dots(self, Py_ssize_t first, Py_ssize_t end, Worker* worker) noexcept nogil:
        cdef Py_ssize_t places[DOT_COLUMNS]
        cdef Py_ssize_t output, i, line_set, count
        cdef Dots request = self.request
        cdef Column column
        for output in range(self.n_outputs):
            count = 0
            for i in range(first, end):
                if self.output_of(request.unknowns[i]) != output:
                    continue
                column = self.column_of(request.unknowns[i])
                for line_set in range(request.n_sets if column.rows else 0):
                    request.out.data[line_set * request.out.stride + i] = column_dot(
                        column, request.line_sets + line_set * self.size + output * self.stride
                    )
                places[count] = i
                count += not column.rows
                if count == DOT_COLUMNS:
                    self.dense_dots(places, count, output, worker)
                    count = 0
            if count:
                self.dense_dots(places, count, output, worker)

    cdef void dense_dots(
        self, const Py_ssize_t* places, Py_ssize_t count, Py_ssize_t output, Worker* worker
    ) noexcept nogil:
        cdef double sums[MOST_APPENDED][DOT_COLUMNS]
        cdef Py_ssize_t picks[DOT_COLUMNS]
        cdef Py_ssize_t i, line_set, first = 0
        cdef Dots request = self.request
        cdef Strided tile = self.picked(picks, count)
        for i in range(count):
            picks[i] = self.pick_of(request.unknowns[places[i]])
        clear(sums[0], request.n_sets * DOT_COLUMNS)
        while first < self.n_rows and self.goes_on(worker, SLOW * count * DOT_ROWS):
            add_product(
                True, part_of_lines(tile, first, min(<Py_ssize_t>DOT_ROWS, self.n_rows - first)),
                Table(request.line_sets + output * self.stride + first, self.size, 1),
                Table(&sums[0][0], DOT_COLUMNS, 1), request.n_sets, &worker.ahead,
            )
            first += DOT_ROWS
        for line_set in range(request.n_sets):
            for i in range(count):
                request.out.data[line_set * request.out.stride + places[i]] = sums[line_set][i]

    cdef void combine(
        self, const Py_ssize_t* unknowns, const double* scales, Py_ssize_t count,
        Py_ssize_t output, double* line, Worker* worker,
    ) noexcept nogil:
        """line = the sum of scale times column, over those unknowns that belong to this output."""
        cdef double factors[2 * PADDING]
        cdef Py_ssize_t picks[2 * PADDING]
        cdef Py_ssize_t i, n_picks = 0
        cdef Column column
        clear(line, self.stride)
        for i in range(count):
            column = self.column_of(unknowns[i])
            if scales[i] and self.output_of(unknowns[i]) == output:
                if column.rows:
                    add_column(column, scales[i], NULL, line)
                else:
                    picks[n_picks], factors[n_picks] = self.pick_of(unknowns[i]), scales[i]
                    n_picks += 1
            if n_picks == 2 * PADDING or (n_picks and i == count - 1):
                if not self.goes_on(worker, SLOW * n_picks * self.n_rows):
                    return
                add_product(
                    False, self.picked(picks, n_picks), Table(&factors[0], 0, 1), Table(line, 0, 1),
                    1, &worker.ahead,
                )
                n_picks = 0

    cdef inline Strided picked(self, Py_ssize_t* picks, Py_ssize_t count) noexcept nogil:
        """Dense columns as lines that are picked from all of memory, counting from the first."""
        return Strided(<char*>self.columns[0].values, count, self.n_rows, 8, 8, 8, FLOAT64, picks)

    cdef inline Py_ssize_t pick_of(self, Py_ssize_t unknown) noexcept nogil:
        cdef Py_ssize_t address = <Py_ssize_t>self.column_of(unknown).values
        return (address - <Py_ssize_t>self.columns[0].values) // 8
