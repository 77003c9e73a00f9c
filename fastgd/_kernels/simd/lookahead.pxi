# Prefetching. A tile is read from memory once and then worked on in cache, which would leave the
# memory idle half of the time. So every inner loop asks for a little of the next tile as it goes.

cdef struct Lookahead:
    # The strips take turns; after the last, the first goes on from where it stopped.
    size_t address
    size_t strip_end
    Py_ssize_t pace  # bytes for each vector that a loop reads; 0 when there is nothing to fetch
    Py_ssize_t strip_bytes
    Py_ssize_t strip_stride
    Py_ssize_t strips_left
    Py_ssize_t n_strips


cdef inline Lookahead idle_lookahead() noexcept nogil:
    return Lookahead(0, 0, 0, 0, 0, 0, 0)


cdef inline void look_ahead(Lookahead* ahead, int n_vectors) noexcept nogil:
    cdef int line
    cdef Py_ssize_t n_bytes = ahead.pace * n_vectors
    if ahead.pace == 0:
        return
    for line in range(n_vectors):
        if line and 64 * line >= n_bytes:
            break
        prefetch(ahead.address + 64 * line)
    ahead.address += n_bytes
    if ahead.address >= ahead.strip_end:
        ahead.strips_left -= 1
        if ahead.strips_left:
            ahead.address = ahead.strip_end - ahead.strip_bytes + ahead.strip_stride
        else:
            ahead.address -= (ahead.n_strips - 1) * ahead.strip_stride
            ahead.strips_left = ahead.n_strips
        ahead.strip_end = ahead.address + ahead.strip_bytes


cdef inline void keep_progress(Lookahead* kept, Lookahead local) noexcept nogil:
    """Loops work on a local copy, which stays in registers, and hand it back with this."""
    kept.address, kept.strip_end = local.address, local.strip_end
    kept.strips_left = local.strips_left
