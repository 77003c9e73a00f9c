# Sums over y alone. In numpy they would take several times as long as a small prediction.

cdef enum:
    PIECE = 256  # values widened at a time


cdef Py_ssize_t read_piece(Strided line, Py_ssize_t first, double* piece) noexcept nogil:
    """Widen the values from first on, or ones if there is no data. Return the count of vectors."""
    cdef Py_ssize_t i, length = min(<Py_ssize_t>PIECE, line.length - first)
    if line.data:
        widen(part_of_lines(line, first, length), piece, 0)
    else:
        for i in range(length):
            piece[i] = 1.0
    for i in range(length, padded(length)):
        piece[i] = 0.0
    return ceil_div(length, LANES)


cdef void add_target_sums(
    Strided y, Strided weights, Strided predicted, double origin, double* out
) noexcept nogil:
    """Weighted sums of 1, y - origin, its square, and the square of y - predicted."""
    cdef double values[PIECE]
    cdef double factors[PIECE]
    cdef double guesses[PIECE]
    cdef Vec sums[4]
    cdef Vec value, weight, error
    cdef Py_ssize_t piece, i
    for piece in range(ceil_div(y.length, PIECE)):
        read_piece(weights, piece * PIECE, factors)
        read_piece(predicted, piece * PIECE, guesses)
        for i in range(4):
            sums[i] = splat(0.0)
        for i in range(read_piece(y, piece * PIECE, values)):
            value, weight = load(values + i * LANES), load(factors + i * LANES)
            error, value = value - load(guesses + i * LANES), value - origin
            sums[0] = sums[0] + weight
            sums[1] = sums[1] + weight * value
            sums[2] = sums[2] + weight * value * value
            sums[3] = sums[3] + weight * error * error
        add_lane_sums(out, sums, 4)


def target_sums(cnp.ndarray y not None, cnp.ndarray row_weights=None, cnp.ndarray predicted=None):
    """The total weight, and an array with a column for each of y's.

    Its rows are an origin, the mean less the origin, the centred sum of squares, and that of the
    errors. A NaN or an infinity makes the total weight NaN.
    """
    cdef Strided targets = flipped(rows_of(y)), weights = flipped(rows_of(row_weights))
    cdef Strided column, guesses = flipped(rows_of(y if predicted is None else predicted))
    cdef Py_ssize_t index, _attempt, count = targets.count
    if row_weights is None:
        weights.length = targets.length
    if not (weights.length == guesses.length == targets.length > 0 and guesses.count == count):
        raise ValueError("y, its weights and its predictions must have the same rows")
    result = new_array(4, count)
    cdef double* out = <double*>cnp.PyArray_DATA(result)
    cdef double sums[4]
    cdef double origin, correction, check = 0.0
    for index in range(count):
        column, correction = some_lines(targets, index, 1), 0.0
        widen(part_of_lines(column, 0, 1), &origin, 0)
        for _attempt in range(4):
            origin += correction
            clear(sums, 4)
            with nogil:
                add_target_sums(column, weights, some_lines(guesses, index, 1), origin, sums)
            correction = sums[1] / sums[0] if sums[0] else 0.0
            if correction * sums[1] <= 0.999 * sums[2]:  # at most three digits cancel
                break
        out[index], out[count + index] = origin, correction
        out[2 * count + index] = max(sums[2] - correction * sums[1], 0.0)
        out[3 * count + index] = sums[3]
        check += sums[2] * 0.0
    return sums[0] + check, result


def extent(cnp.ndarray vector not None):
    """The least and the greatest value of a vector, both NaN if any value is not finite."""
    cdef Strided values = flipped(rows_of(vector))
    cdef double piece[PIECE]
    cdef Vec low = splat(INFINITY), high = splat(-INFINITY), check = splat(0.0)
    cdef Py_ssize_t index, first, length, i
    if values.count != 1:
        raise ValueError("extent takes one column")
    for index in range(ceil_div(values.length, PIECE)):
        first = index * PIECE
        length = min(<Py_ssize_t>PIECE, values.length - first)
        widen(part_of_lines(values, first, length), piece, 0)
        for i in range(length, padded(length)):
            piece[i] = piece[0]
        for i in range(ceil_div(length, LANES)):
            low = smaller(low, load(piece + i * LANES))
            high = larger(high, load(piece + i * LANES))
            check = check + load(piece + i * LANES) * 0.0
    store(piece, low)
    store(piece + LANES, high)
    for i in range(LANES):
        piece[0], piece[LANES] = min(piece[0], piece[i]), max(piece[LANES], piece[LANES + i])
    cdef double zero_or_nan = 0.0
    add_lane_sums(&zero_or_nan, &check, 1)
    return piece[0] + zero_or_nan, piece[LANES] + zero_or_nan
