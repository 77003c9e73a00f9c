# The vector type as Cython sees it, and the moves across its lanes.

cdef extern from "simd/vector.h" nogil:
    enum:
        LANES
        REGISTERS

    cppclass Vec:
        Vec operator+(Vec)
        Vec operator-(Vec)
        Vec operator*(Vec)
        Vec operator/(Vec)
        Vec operator+(double)
        Vec operator-(double)
        Vec operator*(double)
        Vec operator-()

    cppclass Bits:
        Bits operator+(Bits)
        Bits operator-(Bits)
        Bits operator<<(int)
        Bits operator>>(int)

    ctypedef long double Half  # to Cython, a number like no other that converts to a double

    Vec splat(double)
    Vec load(const void*)  # C++ picks the overload for the pointer's real type
    Vec load_first(const void*, Py_ssize_t)
    void store(double*, Vec)
    Bits as_bits(Vec)
    Vec from_bits(Bits)
    Vec if_less(Vec, Vec, Vec, Vec)
    Vec if_equal(Vec, Vec, Vec, Vec)
    Vec larger(Vec, Vec)
    Vec smaller(Vec, Vec)
    Vec even_lanes(Vec, Vec)
    Vec odd_lanes(Vec, Vec)
    void prefetch(size_t)
    void pause_processor()

cdef enum:
    # Doubles in a cache line. Our own buffers are padded to it, so whole vectors always fit.
    PADDING = 8


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + PADDING - 1) & -PADDING


cdef inline Py_ssize_t line_stride(Py_ssize_t length) noexcept nogil:
    """An odd number of cache lines spreads long lines over all the sets of the cache."""
    return padded(length) | PADDING if length >= 128 else padded(length)


cdef inline Vec pair_sums(Vec a, Vec b) noexcept nogil:
    return even_lanes(a, b) + odd_lanes(a, b)


cdef inline void add_lane_sums(double* out, Vec* vectors, int count) noexcept nogil:
    """out[i] += the sum of the lanes of vectors[i], for 1, 4 or 8 vectors."""
    cdef double sums[LANES]
    cdef Vec folded[8]
    cdef int i, _stage, left = count
    for i in range(count):
        folded[i] = vectors[i]
    for _stage in range((LANES > 1) + (LANES > 2) + (LANES > 4)):
        if left == 1:
            folded[0] = pair_sums(folded[0], folded[0])
        else:
            left //= 2
            for i in range(left):
                folded[i] = pair_sums(folded[2 * i], folded[2 * i + 1])
    if count >= LANES:
        for i in range(left):
            store(out + i * LANES, load(out + i * LANES) + folded[i])
    else:
        store(sums, folded[0])
        for i in range(count):
            out[i] += sums[i]


cdef inline void transpose_square(Vec* vectors) noexcept nogil:
    """Swap the lanes and the positions of LANES vectors."""
    cdef Vec before[LANES]
    cdef int i, _stage
    for _stage in range((LANES > 1) + (LANES > 2) + (LANES > 4)):
        for i in range(LANES):
            before[i] = vectors[i]
        for i in range(LANES // 2):
            vectors[i] = even_lanes(before[2 * i], before[2 * i + 1])
            vectors[LANES // 2 + i] = odd_lanes(before[2 * i], before[2 * i + 1])


cdef inline void add_sum(
    double* total, const double* line, Py_ssize_t length, double scale
) noexcept nogil:
    """total += the sum of scale * line."""
    cdef Vec even = splat(0.0), odd = splat(0.0)
    cdef Py_ssize_t at = 0
    while at + 2 * LANES <= length:
        even = even + load(line + at) * scale
        odd = odd + load(line + at + LANES) * scale
        at += 2 * LANES
    while at < length:
        even = even + load_first(line + at, min(<Py_ssize_t>LANES, length - at)) * scale
        at += LANES
    even = even + odd
    add_lane_sums(total, &even, 1)


cdef inline void check_finite(double* check, const double* line, Py_ssize_t length) noexcept nogil:
    """Leave check as it is if all the values are finite, and make it NaN if not."""
    add_sum(check, line, length, 0.0)
