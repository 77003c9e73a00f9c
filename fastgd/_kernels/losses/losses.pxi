# Losses and links. They see the scores and targets of one tile, never X, and overwrite the scores.

cdef enum Loss:
    SQUARED_LOSS
    LOG_LOSS  # one sigmoid for each output
    SMOOTHED_LOG_LOSS  # the tutorial's: the same residual, and a cost with 1e-8 in each logarithm
    SOFTMAX_LOSS
    BINOMIAL_LOSS  # the log loss less its least value, which is not 0 for a proportion
    TWEEDIE_LOSS  # with the log link
    TWEEDIE_IDENTITY_LOSS
    N_LOSSES

cdef enum Link:
    IDENTITY
    SIGMOID
    SOFTMAX
    NORMALISED_SIGMOID  # the sigmoids of a row divided by their sum


cdef enum:
    LOSS_READS = 8  # a vector's loss takes about as long as reading so many vectors


cdef struct LossOptions:
    double power  # of the Tweedie losses
    double floor  # a cost that each unit of weight has in any case


cdef struct Batch:
    # The lines of scores, curvature and targets, one for each output, share a stride.
    Lines scores
    double* curvature  # NULL unless wanted
    double* targets  # one line of class numbers if first_class >= 0
    double* row_weights  # 0 in the padding
    Py_ssize_t first_class  # output c is then the class first_class + c
    Lookahead* ahead
    double* costs  # one running sum for each output
    LossOptions options


cdef inline Py_ssize_t n_vectors(Lines lines) noexcept nogil:
    return ceil_div(lines.length, LANES)


cdef inline Vec target_at(Batch batch, Py_ssize_t output, Py_ssize_t at) noexcept nogil:
    cdef Vec number = splat(batch.first_class + output)  # before the branch, so that it is hoisted
    if batch.first_class < 0:
        return load(batch.targets + output * batch.scores.stride + at)
    return if_equal(load(batch.targets + at), number, splat(1.0), splat(0.0))


cdef inline void squared_loss(Batch batch) noexcept nogil:
    cdef Py_ssize_t output, i, at
    cdef Vec cost, error, weight
    for output in range(batch.scores.count):
        cost = splat(0.0)
        for i in range(n_vectors(batch.scores)):
            at = output * batch.scores.stride + i * LANES
            error = load(batch.scores.data + at) - target_at(batch, output, i * LANES)
            weight = load(batch.row_weights + i * LANES)
            cost = cost + error * weight * error * 0.5
            store(batch.scores.data + at, error * weight)
            if batch.curvature:
                store(batch.curvature + at, weight)
        add_lane_sums(batch.costs + output, &cost, 1)


cdef inline void log_loss(Batch batch) noexcept nogil:
    """Works from exp(-|score|), so that a row of large margin keeps its digits."""
    cdef Py_ssize_t output, i, at
    cdef Vec cost, score, target, weight, odds, scaled, miss, rest, zero = splat(0.0)
    for output in range(batch.scores.count):
        cost = zero
        for i in range(n_vectors(batch.scores)):
            at = output * batch.scores.stride + i * LANES
            look_ahead(batch.ahead, LOSS_READS)
            score = load(batch.scores.data + at)
            target = target_at(batch, output, i * LANES)
            weight = load(batch.row_weights + i * LANES)
            odds = exp_minus_abs(score)
            scaled = weight / (odds + 1.0)
            miss = if_less(score, zero, zero, splat(1.0)) - target  # the hard prediction's error
            cost = cost + weight * (miss * score + log1p_of(odds))
            rest = if_less(score, zero, odds, -odds) * scaled
            store(batch.scores.data + at, weight * miss + rest)
            if batch.curvature:
                store(batch.curvature + at, scaled * odds / (odds + 1.0))
        add_lane_sums(batch.costs + output, &cost, 1)


cdef inline void smoothed_log_cost(Batch batch) noexcept nogil:
    cdef Py_ssize_t output, i
    cdef Vec cost, score, p, target, one = splat(1.0)
    for output in range(batch.scores.count):
        cost = splat(0.0)
        for i in range(n_vectors(batch.scores)):
            look_ahead(batch.ahead, LOSS_READS)
            score = load(batch.scores.data + output * batch.scores.stride + i * LANES)
            p = sigmoid_of(score)
            target = target_at(batch, output, i * LANES)
            cost = cost - load(batch.row_weights + i * LANES) * (
                target * log_of(p + 1e-8) + (one - target) * log_of(one - p + 1e-8)
            )
        add_lane_sums(batch.costs + output, &cost, 1)


cdef inline void sigmoid_residual(Batch batch) noexcept nogil:
    """The descent's whole loss step. It takes no row weights."""
    cdef Py_ssize_t output, i
    cdef double* scores
    for output in range(batch.scores.count):
        scores = batch.scores.data + output * batch.scores.stride
        for i in range(n_vectors(batch.scores)):
            look_ahead(batch.ahead, LOSS_READS)
            # See floored for the cutoff.
            store(
                scores + i * LANES,
                sigmoid_of(load(scores + i * LANES), 600.0) - target_at(batch, output, i * LANES),
            )


cdef inline Vec top_score(Lines scores, Py_ssize_t at) noexcept nogil:
    cdef Py_ssize_t output
    cdef Vec top = load(scores.data + at)
    for output in range(1, scores.count):
        top = larger(top, load(scores.data + output * scores.stride + at))
    return top


cdef inline Vec exponentiate(Lines scores, Py_ssize_t at, Vec top) noexcept nogil:
    """Replace scores by exp(score - top); return their sum less 1, free of the 1's rounding."""
    cdef Py_ssize_t output
    cdef Vec lead, share, lesser = splat(0.0), ties = splat(-1.0)
    for output in range(scores.count):
        lead = load(scores.data + output * scores.stride + at) - top
        share = exp_of(floored(lead))
        store(scores.data + output * scores.stride + at, share)
        lesser = if_equal(lead, splat(0.0), lesser, lesser + share)
        ties = if_equal(lead, splat(0.0), ties + 1.0, ties)
    return lesser + ties


cdef inline void softmax_loss(Batch batch) noexcept nogil:
    """The cost goes to the first output. The curvature is the diagonal of each row's Hessian."""
    cdef Py_ssize_t output, i, at
    cdef Vec top, shortfall, excess, inverse, weight, share, target, cost = splat(0.0)
    for i in range(n_vectors(batch.scores)):
        top = top_score(batch.scores, i * LANES)
        shortfall = splat(0.0)
        for output in range(batch.scores.count):
            at = output * batch.scores.stride + i * LANES
            target = target_at(batch, output, i * LANES)
            shortfall = shortfall + target * (top - load(batch.scores.data + at))
        excess = exponentiate(batch.scores, i * LANES, top)
        weight = load(batch.row_weights + i * LANES)
        cost = cost + weight * (shortfall + log1p_of(excess))
        inverse = splat(1.0) / (excess + 1.0)
        weight = weight * inverse
        for output in range(batch.scores.count):
            at = output * batch.scores.stride + i * LANES
            look_ahead(batch.ahead, LOSS_READS)
            share = load(batch.scores.data + at)
            target = target_at(batch, output, i * LANES)
            store(batch.scores.data + at, weight * ((share - target) - target * excess))
            if batch.curvature:
                store(batch.curvature + at, weight * share * inverse * (excess - (share - 1.0)))
    add_lane_sums(batch.costs, &cost, 1)


cdef inline void run_loss(Loss loss, Batch batch) noexcept nogil:
    """Add up the costs, and turn the scores into residuals."""
    if batch.options.floor:
        add_sum(batch.costs, batch.row_weights, batch.scores.length, batch.options.floor)
    if loss == BINOMIAL_LOSS:
        subtract_entropy(batch)
    if loss == LOG_LOSS or loss == BINOMIAL_LOSS:
        log_loss(batch)
    elif loss == TWEEDIE_LOSS or loss == TWEEDIE_IDENTITY_LOSS:
        tweedie_loss(batch, loss == TWEEDIE_LOSS)
    elif loss == SOFTMAX_LOSS:
        softmax_loss(batch)
    elif loss == SQUARED_LOSS:
        squared_loss(batch)


cdef inline void apply_link(Link link, Lines scores) noexcept nogil:
    cdef Py_ssize_t output, i
    cdef Vec score, inverse
    cdef double* entry
    if link == SIGMOID or link == NORMALISED_SIGMOID:
        for output in range(scores.count):
            for i in range(n_vectors(scores)):
                entry = scores.data + output * scores.stride + i * LANES
                score = load(entry)
                if link == SIGMOID:
                    store(entry, sigmoid_of(score))
                else:  # the softmax of log-sigmoids, which cannot all underflow
                    store(entry, smaller(splat(0.0), score) - log1p_of(exp_minus_abs(score)))
    if link == SOFTMAX or link == NORMALISED_SIGMOID:
        for i in range(n_vectors(scores)):
            score = top_score(scores, i * LANES)
            inverse = splat(1.0) / (exponentiate(scores, i * LANES, score) + 1.0)
            for output in range(scores.count):
                entry = scores.data + output * scores.stride + i * LANES
                store(entry, load(entry) * inverse)
