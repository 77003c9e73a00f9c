# Half the deviances of proportions, counts and amounts.

cdef inline Vec log_of_size(Vec x) noexcept nogil:
    """Finite at 0, where its factor is 0."""
    return log_of(larger(larger(x, -x), splat(1e-300)))


cdef inline Vec power_of(Vec log_x, double exponent) noexcept nogil:
    """It overflows to infinity."""
    return exp_of(smaller(splat(710.0), floored(log_x * exponent)))


cdef void subtract_entropy(Batch batch) noexcept nogil:
    cdef Py_ssize_t output, i
    cdef Vec cost, y, rest
    for output in range(batch.scores.count):
        cost = splat(0.0)
        for i in range(n_vectors(batch.scores)):
            y = target_at(batch, output, i * LANES)
            rest = splat(1.0) - y
            cost = cost + load(batch.row_weights + i * LANES) * (
                y * log_of_size(y) + rest * log_of_size(rest)
            )
        add_lane_sums(batch.costs + output, &cost, 1)


cdef void tweedie_loss(Batch batch, bint has_log_link) noexcept nogil:
    """With a = 2 - power and b = 1 - power, (mean^a - y^a) / a - (y mean^b - y^a) / b.

    Where it is not convex, the curvature is at least its expected value, so that steps go down.
    """
    cdef double power = batch.options.power, a = 2.0 - power, b = 1.0 - power
    cdef Py_ssize_t output, i, at
    cdef Vec cost, weight, score, y, log_mean, log_y, of_mean, mixed, of_y, deviance, curvature
    cdef Vec zero = splat(0.0), one = splat(1.0)
    for output in range(batch.scores.count):
        cost = zero
        for i in range(n_vectors(batch.scores)):
            at = output * batch.scores.stride + i * LANES
            look_ahead(batch.ahead, LOSS_READS)
            weight, y = load(batch.row_weights + i * LANES), target_at(batch, output, i * LANES)
            # A row without weight may lie anywhere, and 0 times its overflow would be NaN.
            score = if_less(zero, weight, load(batch.scores.data + at), one)
            log_mean, log_y = score if has_log_link else log_of_size(score), log_of_size(y)
            of_mean = power_of(log_mean, a) if a else one
            mixed = if_equal(y, zero, zero, y * power_of(log_mean, b)) if b else y
            if not b:
                deviance = of_mean - y - y * (log_mean - log_y)
            elif not a:
                deviance = (log_mean - log_y) + (mixed - 1.0)
            else:
                of_y = if_less(zero, y, power_of(log_y, a), zero) if power else y * y
                deviance = (of_mean - of_y) * (1.0 / a) - (mixed - of_y) * (1.0 / b)
            curvature = of_mean * a - mixed * b
            if not has_log_link:
                deviance = if_less(zero, score, deviance, splat(INFINITY))
                curvature = larger(curvature - (of_mean - mixed), of_mean) / score
            elif not 1 <= power <= 2:
                curvature = larger(curvature, of_mean)
            cost = cost + weight * deviance
            if not has_log_link:
                weight = weight / score
            store(batch.scores.data + at, weight * (of_mean - mixed))
            if batch.curvature:
                store(batch.curvature + at, weight * curvature)
        add_lane_sums(batch.costs + output, &cost, 1)
