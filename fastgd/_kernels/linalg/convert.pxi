# From lines of any stride and dtype to lines of float64: widening, shifting and transposing.

cdef inline void widen_line(
    const Stored* values, Py_ssize_t length, double* out, const double* along, double across,
    Lookahead* ahead,
) noexcept nogil:
    cdef Py_ssize_t at = 0, last = length - LANES
    while at < last:
        look_ahead(ahead, 1)
        store(out + at, load(values + at) - (load(along + at) if along else splat(across)))
        at += LANES
    # The last vector overlaps the one before it, so as not to read or write past the line.
    look_ahead(ahead, 1)
    store(out + last, load(values + last) - (load(along + last) if along else splat(across)))


cdef void widen_typed(
    const Stored* data, const Strided* source, const Table* target, const Table* shift,
    Lookahead* lookahead,
) noexcept nogil:
    cdef Lookahead ahead = lookahead[0]
    cdef Py_ssize_t step = source.step // <Py_ssize_t>sizeof(Stored), length = source.length
    cdef Py_ssize_t line, at
    cdef const Stored* values
    cdef const double* along = shift.data if shift.step else NULL
    cdef double* out = target.data
    cdef double across
    for line in range(source.count):
        at = source.picks[line] if source.picks else line
        values = <const Stored*>(<const char*>data + at * source.stride)
        across = shift.data[line] if shift.stride else 0.0
        if step == 0 and not along:  # a broadcast value
            for at in range(length):
                out[at] = <double>values[0] - across
        elif step != 1 or length < LANES:
            for at in range(length):
                out[at] = <double>values[at * step] - (along[at] if along else across)
        elif along:
            widen_line(values, length, out, along, 0.0, &ahead)
        else:
            widen_line(values, length, out, NULL, across, &ahead)
        out += target.stride
    keep_progress(lookahead, ahead)


cdef void widen_shifted(Strided source, Table out, Table shift, Lookahead* ahead) noexcept nogil:
    """out[line, i] = source[line, i] - shift[line, i]. A shift has a stride or a step of 1."""
    if source.dtype == FLOAT64:
        widen_typed(<const double*>source.data, &source, &out, &shift, ahead)
    elif source.dtype == FLOAT32:
        widen_typed(<const float*>source.data, &source, &out, &shift, ahead)
    elif source.dtype == FLOAT16:
        widen_typed(<const Half*>source.data, &source, &out, &shift, ahead)
    elif source.dtype == INT8:
        widen_typed(<const int8_t*>source.data, &source, &out, &shift, ahead)
    elif source.dtype == INT16:
        widen_typed(<const int16_t*>source.data, &source, &out, &shift, ahead)
    elif source.dtype == INT32:
        widen_typed(<const int32_t*>source.data, &source, &out, &shift, ahead)
    elif source.dtype == INT64:
        widen_typed(<const int64_t*>source.data, &source, &out, &shift, ahead)
    elif source.dtype == UINT8:
        widen_typed(<const uint8_t*>source.data, &source, &out, &shift, ahead)
    elif source.dtype == UINT16:
        widen_typed(<const uint16_t*>source.data, &source, &out, &shift, ahead)
    elif source.dtype == UINT32:
        widen_typed(<const uint32_t*>source.data, &source, &out, &shift, ahead)
    else:
        widen_typed(<const uint64_t*>source.data, &source, &out, &shift, ahead)


cdef inline void widen(Strided source, double* out, Py_ssize_t stride) noexcept nogil:
    cdef Lookahead idle = idle_lookahead()
    widen_shifted(source, Table(out, stride, 1), Table(NULL, 0, 0), &idle)


cdef inline void transpose_piece(
    const Direct* data, Shape piece, int width, Table out, Lookahead* ahead
) noexcept nogil:
    """Transpose up to width values of up to LANES lines. A constant width saves shuffles."""
    cdef Vec square[LANES]
    cdef int i
    look_ahead(ahead, width)
    if piece.count >= LANES:
        for i in range(LANES):
            square[i] = load_first(data + i * piece.stride, piece.length)
    else:
        for i in range(LANES):
            square[i] = load_first(data + min(i, piece.count - 1) * piece.stride, piece.length)
    transpose_square(square)
    for i in range(width):
        if i < piece.length:
            store(out.data + i * out.stride, square[i])


cdef void transpose_typed(
    const Direct* data, const Strided* lines, const Table* target, Lookahead* lookahead
) noexcept nogil:
    cdef Py_ssize_t stride = lines.stride // <Py_ssize_t>sizeof(Direct)
    cdef Py_ssize_t count = lines.count, rest = lines.length % LANES, whole = lines.length - rest
    cdef Py_ssize_t first = 0, at
    cdef Table corner, out = Table(target.data, target.stride, 1)
    cdef Lookahead ahead = lookahead[0]
    cdef const Direct* line
    cdef Shape piece
    while first < count:
        line, piece, at = data + first * stride, Shape(count - first, LANES, stride, NULL), 0
        while at < whole:
            transpose_piece(line + at, piece, LANES, from_entry(out, at, first), &ahead)
            at += LANES
        piece.length, corner = rest, from_entry(out, whole, first)
        if rest > 4 and LANES > 4:
            transpose_piece(line + whole, piece, 8, corner, &ahead)
        elif rest > 2 and LANES > 2:
            transpose_piece(line + whole, piece, 4, corner, &ahead)
        elif rest > 0 and LANES > 1:
            transpose_piece(line + whole, piece, 2, corner, &ahead)
        first += LANES
    keep_progress(lookahead, ahead)


cdef inline void transpose(Strided source, Table out, Lookahead* ahead) noexcept nogil:
    """out[i, line] = source[line, i], for a direct source. Padding gets copies of the last line."""
    if source.dtype == FLOAT64:
        transpose_typed(<const double*>source.data, &source, &out, ahead)
    elif source.dtype == FLOAT32:
        transpose_typed(<const float*>source.data, &source, &out, ahead)
    else:
        transpose_typed(<const uint8_t*>source.data, &source, &out, ahead)
