# The candidates' Gram matrix under the model's curvatures, where it is sparser than their columns.
#
# That is so for the levels of a frame. Its columns have an entry for each unknown where the others
# have one for each row, and coordinate descent then needs no product to read a slope.

cdef enum:
    MOST_PAIRS = 16  # products in making it, for each stored value
    GRAM_GAIN = 5  # by which it commonly shortens a sweep


cdef struct Entries:
    double* values
    int32_t* places


cdef class SparseGram(ActiveSet):
    cdef vector[Column] gram  # by unknown
    cdef bint has_gram  # for these candidates and this quadratic
    cdef bint refuses_gram  # for good, as the candidates only grow
    cdef double gram_work  # 0 until the candidates have been put in rows
    cdef Py_ssize_t n_stored
    cdef Entries by_row, of_gram
    cdef Py_ssize_t* row_ends  # after a 0
    cdef double* first_slopes  # by unknown: the model's before the step, and after it
    cdef double* slopes
    cdef bint* is_found
    cdef list gram_buffers

    cdef double least_gram_work(self) noexcept nogil:
        """As if all rows were equally full. It is infinite if there can be no such matrix."""
        cdef Py_ssize_t i
        self.n_stored = 0
        for i in range(self.n_candidates()):
            self.n_stored += self.column_of(self.candidates[i]).count
        if self.refuses_gram or self.n_outputs > 1 or self.n_stored > MOST_PAIRS * self.n_rows:
            return INFINITY
        return 2.0 * SCATTERED * self.n_stored * self.n_stored / self.n_rows

    cdef bint reserve_gram(self) noexcept with gil:
        cdef list owner = []
        cdef Py_ssize_t n_unknowns = self.unknowns.size()
        try:
            self.gram.resize(n_unknowns)
            self.by_row.values = allocate(owner, 1, self.n_stored)
            self.by_row.places = <int32_t*>allocate(owner, 1, self.n_stored // 2)
            self.of_gram.values = allocate(owner, 1, self.n_stored + n_unknowns)
            self.of_gram.places = <int32_t*>allocate(owner, 1, (self.n_stored + n_unknowns) // 2)
            self.row_ends = <Py_ssize_t*>allocate(owner, 1, self.n_rows + 2)
            self.slopes = allocate(owner, 2, n_unknowns)
            self.is_found = <bint*>allocate(owner, 1, n_unknowns)
        except MemoryError as error:
            self.fail(error)
            return False
        self.first_slopes, self.gram_buffers = self.slopes + n_unknowns, owner
        return True

    cdef void put_in_rows(self) noexcept nogil:
        """A counting sort of the candidates' entries."""
        cdef Py_ssize_t i, j, at
        cdef Py_ssize_t* ends = self.row_ends + 1
        cdef Column column
        memset(self.row_ends, 0, (self.n_rows + 2) * sizeof(Py_ssize_t))
        for j in range(self.n_candidates()):
            column = self.column_of(self.candidates[j])
            for i in range(column.count):
                ends[1 + row_of(column, i)] += 1
        for i in range(self.n_rows):
            self.gram_work += 2.0 * SCATTERED * ends[i + 1] * ends[i + 1]
            ends[i + 1] += ends[i]
        for j in range(self.n_candidates()):
            column = self.column_of(self.candidates[j])
            for i in range(column.count):
                at = ends[row_of(column, i)]
                ends[row_of(column, i)] += 1
                self.by_row.values[at] = column.values[i]
                self.by_row.places[at] = self.candidates[j]

    cdef bint make_gram(self, Worker* caller) noexcept nogil:
        """By Gustavson's method. False if it would not be sparse enough, or the job was stopped."""
        cdef Py_ssize_t i, j, count, used = 0
        cdef double most_work = 4.0 * SCATTERED * MOST_PAIRS * self.n_stored
        cdef Entries out
        if not self.gram_work:
            if not self.reserve_gram():
                return False
            self.put_in_rows()
        clear(self.slopes, self.unknowns.size())
        clear(<double*>self.is_found, self.unknowns.size())
        for j in range(self.n_candidates()):
            if used > self.n_stored or self.gram_work > most_work:
                self.refuses_gram = True
            if self.refuses_gram or not self.goes_on(caller, self.gram_work / self.n_candidates()):
                return False
            out = Entries(self.of_gram.values + used, self.of_gram.places + used)
            count = self.sum_rows(self.column_of(self.candidates[j]), out.places)
            for i in range(count):
                out.values[i] = self.slopes[out.places[i]]
                self.slopes[out.places[i]], self.is_found[out.places[i]] = 0.0, False
            self.gram[self.candidates[j]] = Column(out.values, out.places, count)
            used += count
        return True

    cdef Py_ssize_t sum_rows(self, Column column, int32_t* found) noexcept nogil:
        """Add its rows, weighted, to the slopes; list and count the unknowns that they reach."""
        cdef bint* is_found = self.is_found
        cdef Entries entries = self.by_row
        cdef Py_ssize_t i, at, row, count = 0
        cdef Py_ssize_t* ends = self.row_ends
        cdef double* sums = self.slopes
        cdef double factor
        cdef int32_t place
        for i in range(column.count):
            row = row_of(column, i)
            factor = column.values[i] * self.quadratic.lines.data[row]
            for at in range(ends[row], ends[row + 1]):
                place = entries.places[at]
                sums[place] += factor * entries.values[at]
                if not is_found[place]:
                    is_found[place], found[count] = True, place
                    count += 1
        return count


cdef inline Py_ssize_t row_of(Column column, Py_ssize_t i) noexcept nogil:
    return column.rows[i] if column.rows else i


cdef inline double entry_at(Column column, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(column.count):
        if column.rows[i] == row:
            return column.values[i]
    return 0.0
