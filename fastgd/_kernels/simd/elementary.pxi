# exp, log and the sigmoid on vectors, each within a few ulp and with one division.

cdef struct Ratio:
    Vec above
    Vec below


cdef inline Ratio exp_ratio(Vec x) noexcept nogil:
    """exp(x) as a fraction, for x in [-708, 710], so that callers can merge the division.

    x = power * ln 2 + rest, and exp(rest) is the [6/6] Pade form. At 710 the result is infinite.
    """
    # Adding 1.5 * 2^52 rounds to a whole number in the low bits; 1023 is the exponent's bias.
    cdef double rounder = 6755399441055744.0 + 1023.0
    cdef Vec biased = x * 1.4426950408889634 + rounder
    cdef Vec power = biased - rounder
    # ln 2 in two parts: the first is short enough for an exact product.
    cdef Vec rest = (x - power * 0.693145751953125) - power * 1.4286068203094173e-06
    cdef Vec square = rest * rest
    cdef Vec even = ((square * (1.0 / 665280) + 1.0 / 792) * square + 5.0 / 44) * square + 1.0
    cdef Vec odd = (square * (1.0 / 15840) + 1.0 / 66) * square + 0.5
    cdef Ratio ratio
    ratio.above = (even + odd * rest) * from_bits(as_bits(biased) << 52)
    ratio.below = even - odd * rest
    return ratio


cdef inline Vec floored(Vec exponent) noexcept nogil:
    # exp(-600) is 1e-261: nothing beside 1, yet its products with data are not denormal,
    # which would be very slow on some processors.
    return larger(splat(-600.0), exponent)


cdef inline Vec exp_of(Vec x) noexcept nogil:
    """exp(x) for x in [-708, 709]."""
    cdef Ratio ratio = exp_ratio(x)
    return ratio.above / ratio.below


cdef inline Vec sigmoid_of(Vec score, double cutoff=710.0) noexcept nogil:
    """Scores under -cutoff count as -cutoff; the default gives them exactly 0. NaN stays NaN."""
    cdef Ratio odds = exp_ratio(smaller(splat(cutoff), floored(-score)))
    return odds.below / (odds.below + odds.above)


cdef inline Vec log_of(Vec x) noexcept nogil:
    """log(x) for positive, normal x, as power * ln 2 + 2 atanh((rest - 1) / (rest + 1))."""
    cdef Bits one = as_bits(splat(1.0))
    cdef double whole = 4503599627370496.0  # 2^52, whose low bits count in ones
    # The offset puts rest in [sqrt(1/2), sqrt(2)), where ten terms of the series suffice.
    cdef Bits biased = (as_bits(x) + (one - as_bits(splat(0.7071067811865476)))) >> 52
    cdef Vec power = from_bits(biased + as_bits(splat(whole))) - (whole + 1023.0)
    cdef Vec rest = from_bits(as_bits(x) + one - (biased << 52))
    cdef Vec ratio = (rest - 1.0) / (rest + 1.0)
    cdef Vec square = ratio * ratio
    cdef Vec series = splat(2.0 / 19)
    cdef int term
    for term in range(9):
        series = series * square + 2.0 / (17 - 2 * term)
    return power * 0.6931471805599453 + ratio * series


cdef inline Vec log1p_of(Vec x) noexcept nogil:
    """log(1 + x) for x >= 0, accurate for tiny x too."""
    cdef Vec rounded = x + 1.0
    return log_of(rounded) + (x - (rounded - 1.0))


cdef inline Vec exp_minus_abs(Vec x) noexcept nogil:
    return exp_of(floored(smaller(x, -x)))
