# The weights, and the scores of all outputs for a tile of rows.

cdef class ScoringJob(RowJob):
    """A job that starts each tile with its scores.

    Weights, and sums of their shape, are a section: the biases, then the source's own layout.
    """

    cdef Py_ssize_t n_outputs, section_size, scores_stride
    cdef double* weights
    cdef Table scale  # if it has data, the dense columns of X count as multiplied by it
    cdef Strided offsets  # of the rows
    cdef Py_ssize_t n_offset  # the first outputs, to whose scores those are added

    cdef int add_offsets(self, cnp.ndarray offsets, Py_ssize_t n_outputs) except -1:
        self.buffers.append(offsets)
        self.offsets = columns_beside(self.source, offsets, "offsets")
        if self.offsets.count > 1:
            raise ValueError("offsets must be one column")
        self.n_offset = 0 if offsets is None else n_outputs
        return 0

    cdef int plan(self, Py_ssize_t n_outputs, cnp.ndarray scale, bint repeated) except -1:
        self.source.plan(n_outputs, repeated)
        self.n_outputs = n_outputs
        self.section_size = padded(n_outputs) + self.source.weights_size
        self.scores_stride = line_stride(self.source.tile_rows)
        self.scratch_size = self.source.scratch_size + n_outputs * self.scores_stride
        self.weights = allocate(self.buffers, 1, self.section_size)
        clear(self.weights, self.section_size)
        if scale is not None:
            scale = aligned(scale)
            self.buffers.append(scale)
            self.scale = table_of(scale, self.source.n_dense, 1)
        return 0

    cdef inline Table coefficients(self, double* section) noexcept nogil:
        return self.source.as_weights(section + padded(self.n_outputs))

    cdef void copy_coefficients(self, Table given, double* section, bint saves) noexcept nogil:
        """From outputs x columns entries to a section, or back. The scale serves both ways."""
        cdef Table own = self.coefficients(section)
        cdef Py_ssize_t n_dense = self.source.n_dense
        self.copy_columns(given, own, n_dense, self.scale, saves)
        self.copy_columns(
            from_entry(given, 0, n_dense), self.source.scattered_weights(own.data),
            self.source.n_columns - n_dense, Table(NULL, 0, 0), saves,
        )

    cdef inline void copy_columns(
        self, Table source, Table out, Py_ssize_t n_columns, Table scale, bint backwards
    ) noexcept nogil:
        cdef Py_ssize_t _output, j
        if backwards:
            source, out = out, source
        for _output in range(self.n_outputs):
            for j in range(n_columns):
                out.data[j * out.step] = source.data[j * source.step] * (
                    scale.data[j * scale.stride] if scale.data else 1.0
                )
            source.data += source.stride
            out.data += out.stride

    cdef void load_weights(self, Table theta) noexcept nogil:
        """From (n + 1) x k entries, bias first."""
        cdef Py_ssize_t output
        for output in range(self.n_outputs):
            self.weights[output] = theta.data[output * theta.step]
        self.copy_coefficients(
            Table(theta.data + theta.stride, theta.step, theta.stride), self.weights, False
        )

    cdef void save_section(self, double* section, Table theta) noexcept nogil:
        cdef Py_ssize_t output
        for output in range(self.n_outputs):
            theta.data[output * theta.step] = section[output]
        self.copy_coefficients(
            Table(theta.data + theta.stride, theta.step, theta.stride), section, True
        )

    cdef inline Table theta_table(self, cnp.ndarray theta) except *:
        return table_of(theta, self.source.n_columns + 1, self.n_outputs)

    cdef inline Lines score_tile(self, Rows rows, Worker* worker) noexcept nogil:
        cdef double* data = worker.scratch + self.source.scratch_size
        cdef Lines scores = Lines(data, self.n_outputs, rows.count, self.scores_stride)
        cdef Py_ssize_t output, i
        cdef Vec bias
        cdef double* line
        cdef double negated
        cdef Lookahead idle = idle_lookahead()
        for output in range(scores.count):
            bias, line = splat(self.weights[output]), scores.data + output * scores.stride
            for i in range(padded(rows.count) // LANES):
                store(line + i * LANES, bias)
            if output < self.n_offset:
                negated = -self.weights[output]
                widen_shifted(
                    part_of_lines(self.offsets, rows.first, rows.count), Table(line, 0, 1),
                    Table(&negated, 1, 0), &idle,
                )
        self.source.add_scores(rows, self.coefficients(self.weights).data, scores.data, worker)
        return scores


cdef inline void check_scores(double* check, Lines scores) noexcept nogil:
    """A NaN or an infinity in X or the weights reaches the scores, and from them the check."""
    cdef Py_ssize_t output
    for output in range(scores.count):
        check_finite(check, scores.data + output * scores.stride, scores.length)
