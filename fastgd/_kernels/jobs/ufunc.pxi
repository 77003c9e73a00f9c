# The sigmoid as a numpy ufunc, so that numpy handles shapes, casts and array subclasses.

cdef extern from "<cfenv>" nogil:
    int FE_ALL_EXCEPT
    int feclearexcept(int)

ctypedef fused Float:
    double
    float


cdef inline void sigmoid_loop(
    Float* out, char** arrays, Py_ssize_t count, cnp.npy_intp* strides
) noexcept nogil:
    cdef const Float* scores = <const Float*>arrays[0]
    cdef Py_ssize_t step = strides[0] // <Py_ssize_t>sizeof(Float)
    cdef Py_ssize_t out_step = strides[1] // <Py_ssize_t>sizeof(Float)
    cdef Py_ssize_t at = 0, i
    cdef double lanes[LANES]
    cdef double piece[256]
    while step == out_step == 1 and at + LANES <= count:
        store(lanes, sigmoid_of(load(scores + at)))
        for i in range(LANES):
            out[at + i] = <Float>lanes[i]
        at += LANES
    while at < count:
        for i in range(padded(min(256, count - at))):
            piece[i] = scores[min(at + i, count - 1) * step]
        apply_link(SIGMOID, Lines(&piece[0], 1, min(256, count - at), 0))
        for i in range(min(256, count - at)):
            out[(at + i) * out_step] = <Float>piece[i]
        at += 256
    feclearexcept(FE_ALL_EXCEPT)  # saturation is no error, and numpy would warn of it


cdef void sigmoid_doubles(
    char** arrays, cnp.npy_intp* count, cnp.npy_intp* strides, void* _data
) noexcept nogil:
    sigmoid_loop(<double*>arrays[1], arrays, count[0], strides)


cdef void sigmoid_floats(
    char** arrays, cnp.npy_intp* count, cnp.npy_intp* strides, void* _data
) noexcept nogil:
    sigmoid_loop(<float*>arrays[1], arrays, count[0], strides)


# float64 comes first, so that integers are cast to it.
cdef cnp.PyUFuncGenericFunction[2] sigmoid_loops = [
    <cnp.PyUFuncGenericFunction>sigmoid_doubles, <cnp.PyUFuncGenericFunction>sigmoid_floats
]
cdef char[4] sigmoid_types = [cnp.NPY_FLOAT64, cnp.NPY_FLOAT64, cnp.NPY_FLOAT32, cnp.NPY_FLOAT32]
cdef void* sigmoid_data[2]
sigmoid = cnp.PyUFunc_FromFuncAndData(
    sigmoid_loops, sigmoid_data, sigmoid_types, 2, 1, 1, cnp.PyUFunc_None, "sigmoid", "", 0
)
