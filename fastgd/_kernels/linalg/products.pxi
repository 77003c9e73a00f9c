# The two matrix products, blocked so that their sums stay in registers.
#
# A tile is a set of lines: rows of X or columns of X. With rows, scores are dot products and the
# gradient is scaled sums; with columns the roles swap. A block covers 4 vectors (or 4 lines) by
# up to GROUP outputs: 20 sums of 32 registers, or 12 of 16. A lone output takes 8, so that no
# multiply-add waits for the one before it. The block functions are inlined with constant sizes,
# which lets the compiler unroll them fully.

cdef enum:
    GROUP = 3 + 2 * (REGISTERS // 32)


cdef inline int block_width(Py_ssize_t n_outputs) noexcept nogil:
    return 8 if n_outputs == 1 else 4


cdef inline int next_group(Py_ssize_t outputs_left) noexcept nogil:
    """Split evenly at the end: a last group of one would run at the speed of its loads."""
    if outputs_left <= GROUP:
        return outputs_left
    return GROUP if outputs_left >= 2 * GROUP else (outputs_left + 1) // 2


cdef inline void dot_block(
    const Direct* data, Shape tile, Table other, Table out, int n_outputs, Lookahead* ahead
) noexcept nogil:
    cdef Vec sums[5][8]
    cdef Vec factors[5]
    cdef Vec values
    cdef const Direct* lines[8]
    cdef Py_ssize_t at = 0
    cdef int line, output, width = block_width(n_outputs)
    for line in range(width):
        # A short block repeats its last line, into the padding of out.
        lines[line] = data + line_start(tile, min(line, tile.count - 1))
        for output in range(n_outputs):
            sums[output][line] = splat(0.0)
    while at + LANES <= tile.length:
        look_ahead(ahead, width)
        for output in range(n_outputs):
            factors[output] = load(other.data + output * other.stride + at)
        for line in range(width):
            values = load(lines[line] + at)
            for output in range(n_outputs):
                sums[output][line] = sums[output][line] + values * factors[output]
        at += LANES
    if at < tile.length:
        look_ahead(ahead, width)
        for line in range(width):
            values = load_first(lines[line] + at, tile.length - at)
            for output in range(n_outputs):
                sums[output][line] = (
                    sums[output][line] + values * load(other.data + output * other.stride + at)
                )
    for output in range(n_outputs):
        add_lane_sums(out.data + output * out.stride, sums[output], width)


cdef inline void scaled_block(
    const Direct* data, Shape tile, Table factors, Table out, int n_outputs, int n_vectors,
    bint ragged, Lookahead* ahead,
) noexcept nogil:
    cdef Vec sums[5][8]
    cdef Vec scales[5]
    cdef Vec values
    cdef const Direct* line
    cdef Py_ssize_t number
    cdef int vector, output
    for output in range(n_outputs):
        for vector in range(n_vectors):
            sums[output][vector] = splat(0.0)
    for number in range(tile.count):
        line = data + line_start(tile, number)
        look_ahead(ahead, n_vectors)
        for output in range(n_outputs):
            scales[output] = splat(factors.data[output * factors.stride])
        for vector in range(n_vectors):
            if ragged and vector == n_vectors - 1:
                values = load_first(line + vector * LANES, tile.length - vector * LANES)
            else:
                values = load(line + vector * LANES)
            for output in range(n_outputs):
                sums[output][vector] = sums[output][vector] + values * scales[output]
        factors.data += factors.step
    for output in range(n_outputs):
        for vector in range(n_vectors):
            store(out.data + vector * LANES, load(out.data + vector * LANES) + sums[output][vector])
        out.data += out.stride


cdef inline void run_block(
    bint dots, const Direct* data, Shape tile, Table other, Table out, int n_outputs,
    Lookahead* ahead,
) noexcept nogil:
    cdef int width = block_width(n_outputs)
    cdef Py_ssize_t n_vectors = ceil_div(tile.length, LANES)
    if dots:
        dot_block(data, tile, other, out, n_outputs, ahead)
    elif tile.length >= width * LANES:
        scaled_block(data, tile, other, out, n_outputs, width, False, ahead)
    # Each size is spelled out, so that it is a constant in its block.
    elif n_vectors == 1:
        scaled_block(data, tile, other, out, n_outputs, 1, True, ahead)
    elif n_vectors == 2:
        scaled_block(data, tile, other, out, n_outputs, 2, True, ahead)
    elif n_vectors == 3:
        scaled_block(data, tile, other, out, n_outputs, 3, True, ahead)
    elif n_vectors == 4:
        scaled_block(data, tile, other, out, n_outputs, 4, True, ahead)
    elif n_vectors == 5 and width == 8:
        scaled_block(data, tile, other, out, n_outputs, 5, True, ahead)
    elif n_vectors == 6 and width == 8:
        scaled_block(data, tile, other, out, n_outputs, 6, True, ahead)
    elif n_vectors == 7 and width == 8:
        scaled_block(data, tile, other, out, n_outputs, 7, True, ahead)
    elif n_vectors == 8 and width == 8:
        scaled_block(data, tile, other, out, n_outputs, 8, True, ahead)


cdef inline void run_strip(
    bint dots, const Direct* data, Shape tile, Table other, Table out, Py_ssize_t n_outputs,
    Lookahead* ahead,
) noexcept nogil:
    """All outputs take their turn on one strip, while it is in the first-level cache."""
    cdef int group
    while n_outputs > 0:
        group = next_group(n_outputs)
        if group == 2:
            run_block(dots, data, tile, other, out, 2, ahead)
        elif GROUP == 3 or group == 3:
            run_block(dots, data, tile, other, out, 3, ahead)
        elif group == 4:
            run_block(dots, data, tile, other, out, 4, ahead)
        else:
            run_block(dots, data, tile, other, out, 5, ahead)
        other.data += group * other.stride
        out.data += group * out.stride
        n_outputs -= group


cdef inline void run_strips(
    bint dots, bint alone, const Direct* data, const Strided* lines, const Table* factors,
    const Table* sums, Py_ssize_t n_outputs, Lookahead* lookahead,
) noexcept nogil:
    cdef Py_ssize_t stride = lines.stride // <Py_ssize_t>sizeof(Direct)
    cdef Shape tile = Shape(lines.count, lines.length, stride, lines.picks)
    cdef Table other = from_entry(factors[0], 0, 0), out = from_entry(sums[0], 0, 0)
    cdef Lookahead ahead = lookahead[0]
    cdef Py_ssize_t done = 0, size = block_width(1 if alone else GROUP) * (1 if dots else LANES)
    cdef const Direct* strip
    while (tile.count if dots else tile.length) > 0:
        strip = data + done * (0 if dots and tile.picks else stride if dots else 1)
        if alone:
            run_block(dots, strip, tile, other, from_entry(out, 0, done), 1, &ahead)
        else:
            run_strip(dots, strip, tile, other, from_entry(out, 0, done), n_outputs, &ahead)
        done += size
        if dots:
            tile.count -= size
            tile.picks += size if tile.picks else 0
        else:
            tile.length -= size
    keep_progress(lookahead, ahead)


cdef void typed_product(
    bint dots, const Direct* data, const Strided* lines, const Table* other, const Table* out,
    Py_ssize_t n_outputs, Lookahead* ahead,
) noexcept nogil:
    if dots and n_outputs == 1:
        run_strips(True, True, data, lines, other, out, 1, ahead)
    elif n_outputs == 1:
        run_strips(False, True, data, lines, other, out, 1, ahead)
    elif dots:
        run_strips(True, False, data, lines, other, out, n_outputs, ahead)
    else:
        run_strips(False, False, data, lines, other, out, n_outputs, ahead)


cdef inline void add_product(
    bint dots, Strided tile, Table other, Table out, Py_ssize_t n_outputs, Lookahead* ahead
) noexcept nogil:
    """Add dot products or scaled sums of a direct tile to out, whose lines are padded.

    Dot products:  out[c, line] += sum over i of tile[line, i] * other[c, i]
    Scaled sums:   out[c, i] += sum over lines of tile[line, i] * other[c, line]

    The tile may have picks. For dot products, other has contiguous lines with finite padding.
    """
    if tile.dtype == FLOAT64:
        typed_product(dots, <const double*>tile.data, &tile, &other, &out, n_outputs, ahead)
    elif tile.dtype == FLOAT32:
        typed_product(dots, <const float*>tile.data, &tile, &other, &out, n_outputs, ahead)
    else:
        typed_product(dots, <const uint8_t*>tile.data, &tile, &other, &out, n_outputs, ahead)
