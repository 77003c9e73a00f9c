# Codes for the values of an array of Python objects, such as text.

cdef enum:
    CACHE_BITS = 14  # the cache then fits the second-level one


def factorize(cnp.ndarray objects not None):
    """Each object's int32 code, and the list of distinct objects, in their order of appearance.

    Parsers give equal strings one object, so most are known by their address without a hash.
    NaN is listed as None.
    """
    if cnp.PyArray_TYPE(objects) != cnp.NPY_OBJECT or cnp.PyArray_NDIM(objects) != 1:
        raise TypeError("factorize takes a vector of objects")
    cdef Py_ssize_t i, count = len(objects), stride = cnp.PyArray_STRIDE(objects, 0)
    cdef cnp.ndarray result = np.empty(count, np.int32)
    cdef int32_t* codes = <int32_t*>cnp.PyArray_DATA(result)
    cdef char* data = cnp.PyArray_BYTES(objects)
    cdef int bits = min(<int>CACHE_BITS, (<object>count).bit_length() + 1)
    cdef vector[pair[size_t, int32_t]] cache
    cdef pair[size_t, int32_t]* entry
    cdef size_t address
    cdef dict known = {}
    cache.resize(1 << bits)
    for i in range(count):
        memcpy(&address, data + i * stride, sizeof(size_t))
        entry = &cache[(address * 0x9E3779B97F4A7C15ULL) >> (64 - bits)]  # Fibonacci hashing
        if entry.first != address:
            value = <object><void*>address
            is_nan = isinstance(value, float) and value != value  # no two of which are equal
            entry.second = known.setdefault(None if is_nan else value, len(known))
            entry.first = address
        codes[i] = entry.second
    return result, list(known)
