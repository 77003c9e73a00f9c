# An upper Cholesky factor that gains and loses columns, each at the cost of a triangular solve.

cdef enum:
    MOST_APPENDED = 20  # columns at once; they share one reading of the factor
    SOLVE_ROWS = 16


cdef inline double dot_product(const double* a, const double* b, Py_ssize_t length) noexcept nogil:
    cdef Vec even = splat(0.0), odd = splat(0.0)
    cdef Py_ssize_t at = 0, count
    cdef double total = 0.0
    while at + 2 * LANES <= length:
        even = even + load(a + at) * load(b + at)
        odd = odd + load(a + at + LANES) * load(b + at + LANES)
        at += 2 * LANES
    while at < length:
        count = min(<Py_ssize_t>LANES, length - at)
        even = even + load_first(a + at, count) * load_first(b + at, count)
        at += LANES
    even = even + odd
    add_lane_sums(&total, &even, 1)
    return total


cdef void solve_transposed(Lines upper, Lines right) noexcept nogil:
    """Replace the start of each line by its solution of Uᵀ x = line."""
    cdef double negated[MOST_APPENDED][SOLVE_ROWS]
    cdef Lookahead idle = idle_lookahead()
    cdef Py_ssize_t first = 0, end, line, i, j
    cdef double* row
    cdef double* x
    while first < upper.count:
        end = min(first + SOLVE_ROWS, upper.count)
        for i in range(first, end):
            row = upper.data + i * upper.stride
            for line in range(right.count):
                x = right.data + line * right.stride
                x[i] /= row[i]
                negated[line][i - first] = -x[i]
                for j in range(i + 1, end):
                    x[j] += negated[line][i - first] * row[j]
        row = upper.data + first * upper.stride + end
        add_product(
            False, as_strided(Lines(row, end - first, upper.count - end, upper.stride)),
            Table(&negated[0][0], SOLVE_ROWS, 1), Table(right.data + end, right.stride, 1),
            right.count, &idle,
        )
        first = end


cdef void append_columns(Lines* upper, Lines columns, const double* least_pivots) noexcept nogil:
    """The lines are the matrix's new columns down to the diagonal, and are overwritten."""
    cdef Py_ssize_t line, i, at, size = upper.count
    cdef double* column
    cdef double* earlier
    solve_transposed(upper[0], columns)
    for line in range(columns.count):
        column = columns.data + line * columns.stride
        for i in range(line):
            earlier, at = columns.data + i * columns.stride, size + i
            column[at] = (column[at] - dot_product(earlier, column, at)) / earlier[at]
        at = size + line
        column[at] = sqrt(max(column[at] - dot_product(column, column, at), least_pivots[line]))
    for i in range(size + columns.count):
        for line in range(max(i - size, 0), columns.count):
            upper.data[i * upper.stride + size + line] = columns.data[line * columns.stride + i]
    upper.count = upper.length = size + columns.count


cdef void remove_column(Lines* upper, Py_ssize_t position) noexcept nogil:
    """By Givens rotations. Each row needs a vector's room beyond its end."""
    cdef Py_ssize_t i, j, size = upper.count - 1
    cdef double cosine, sine, norm
    cdef double* row
    cdef double* below
    cdef Vec ours, theirs
    for i in range(position):
        row = upper.data + i * upper.stride + position
        memmove(row, row + 1, 8 * (size - position))
    for i in range(position, size):
        row = upper.data + i * upper.stride + i + 1
        below = row + upper.stride
        norm = sqrt(row[0] * row[0] + below[0] * below[0])
        cosine, sine = row[0] / norm, below[0] / norm
        for j in range(ceil_div(size - i, LANES)):
            ours, theirs = load(row + j * LANES), load(below + j * LANES)
            store(row + j * LANES - 1, ours * cosine + theirs * sine)
            store(below + j * LANES, theirs * cosine - ours * sine)
    upper.count = upper.length = size
