# Views of numpy arrays and of our own buffers, as sets of lines.

ctypedef fused Stored:
    double
    float
    Half
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

# The dtypes that the products read without a copy.
ctypedef fused Direct:
    double
    float
    uint8_t


cdef enum Dtype:
    UNREADABLE
    FLOAT64
    FLOAT32
    FLOAT16
    INT8
    INT16
    INT32
    INT64
    UINT8
    UINT16
    UINT32
    UINT64


cdef struct Shape:
    Py_ssize_t count
    Py_ssize_t length
    Py_ssize_t stride
    const Py_ssize_t* picks  # as in Strided


cdef inline Py_ssize_t line_start(Shape shape, Py_ssize_t line) noexcept nogil:
    return (shape.picks[line] if shape.picks else line) * shape.stride


cdef struct Lines:
    double* data
    Py_ssize_t count
    Py_ssize_t length
    Py_ssize_t stride


cdef struct Table:
    # Entry (i, j) is data[i * stride + j * step].
    double* data
    Py_ssize_t stride
    Py_ssize_t step


cdef inline Table from_entry(Table table, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return Table(table.data + i * table.stride + j * table.step, table.stride, table.step)


cdef struct Strided:
    char* data  # NULL for an array that was not given
    Py_ssize_t count  # of lines
    Py_ssize_t length
    Py_ssize_t stride  # bytes between lines
    Py_ssize_t step  # bytes between the values of a line
    int item_size
    Dtype dtype
    Py_ssize_t* picks  # if not NULL, line i is the stored line picks[i]


cdef Strided rows_of(cnp.ndarray array) except *:
    """The rows of an array. A flat array is one column, and None has no data."""
    cdef Strided rows = Strided(NULL, 0, 0, 0, 0, 8, FLOAT64, NULL)
    if array is None:
        return rows
    cdef int ndim = cnp.PyArray_NDIM(array)
    rows.dtype = dtype_of(array)
    if rows.dtype == UNREADABLE or not 1 <= ndim <= 2:
        raise TypeError(f"the kernels cannot read this {ndim}-D array of {array.dtype}")
    rows.data = cnp.PyArray_BYTES(array)
    rows.item_size = cnp.PyArray_ITEMSIZE(array)
    rows.count, rows.stride = cnp.PyArray_DIM(array, 0), cnp.PyArray_STRIDE(array, 0)
    rows.length, rows.step = 1, rows.item_size
    if ndim == 2:
        rows.length, rows.step = cnp.PyArray_DIM(array, 1), cnp.PyArray_STRIDE(array, 1)
    return rows


cdef Dtype dtype_of(values) noexcept:
    if not cnp.PyArray_CheckExact(values) or not cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray>values):
        return UNREADABLE
    cdef int number = cnp.PyArray_TYPE(<cnp.ndarray>values)
    cdef int size = cnp.PyArray_ITEMSIZE(<cnp.ndarray>values)
    if cnp.PyTypeNum_ISSIGNED(number):  # by size, as C has two names for some of them
        return INT8 if size == 1 else INT16 if size == 2 else INT32 if size == 4 else INT64
    if cnp.PyTypeNum_ISUNSIGNED(number):
        return UINT8 if size == 1 else UINT16 if size == 2 else UINT32 if size == 4 else UINT64
    return (
        FLOAT64 if number == cnp.NPY_FLOAT64
        else FLOAT32 if number == cnp.NPY_FLOAT32
        else FLOAT16 if number == cnp.NPY_FLOAT16
        else UNREADABLE
    )


def is_readable(values):
    """Whether values is a plain, aligned, native array of a Dtype."""
    return dtype_of(values) != UNREADABLE


cdef inline cnp.ndarray aligned(cnp.ndarray array):
    """A model's arrays can come back as memory maps, or from any place in a message."""
    return array if array is None or dtype_of(array) != UNREADABLE else np.array(array)


cdef Table table_of(cnp.ndarray array, Py_ssize_t n_rows, Py_ssize_t n_columns) except *:
    """A float64 array as a table, after a check of its shape."""
    cdef Strided rows = rows_of(array)
    if rows.dtype != FLOAT64 or rows.count != n_rows or rows.length != n_columns:
        raise ValueError(f"the kernels expected {n_rows} x {n_columns} float64 values")
    return Table(<double*>rows.data, rows.stride // 8, rows.step // 8)


cdef inline bint is_direct(Strided source) noexcept nogil:
    """Whether the products can read these lines as they are."""
    return (
        source.step == source.item_size and source.dtype in (FLOAT64, FLOAT32, UINT8)
        and not source.picks
    )


cdef inline Strided as_strided(Lines lines) noexcept nogil:
    return Strided(
        <char*>lines.data, lines.count, lines.length, 8 * lines.stride, 8, 8, FLOAT64, NULL
    )


cdef inline Strided flipped(Strided source) noexcept nogil:
    source.count, source.length = source.length, source.count
    source.stride, source.step = source.step, source.stride
    return source


cdef inline Strided some_lines(Strided source, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    if source.picks:
        source.picks += first
    else:
        source.data += first * source.stride
    source.count = count
    return source


cdef inline Strided part_of_lines(
    Strided source, Py_ssize_t first, Py_ssize_t length
) noexcept nogil:
    source.data += first * source.step
    source.length = length
    return source


cdef cnp.ndarray new_array(Py_ssize_t n_rows, Py_ssize_t n_columns):
    cdef cnp.npy_intp[2] shape = [n_rows, n_columns]
    return cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, 0)


cdef double* allocate(list owner, Py_ssize_t n_rows, Py_ssize_t n_columns) except NULL:
    """Aligned doubles that live as long as owner. numpy checks the size and asks for huge pages."""
    cdef cnp.ndarray array = new_array(1, <object>n_rows * n_columns + PADDING)
    owner.append(array)
    return <double*>((<size_t>cnp.PyArray_DATA(array) + 63) & ~<size_t>63)


cdef inline void clear(double* values, Py_ssize_t count) noexcept nogil:
    memset(values, 0, count * sizeof(double))


cdef inline void copy_lines(Lines lines, Table out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(lines.count):
        memcpy(out.data + i * out.stride, lines.data + i * lines.stride, 8 * lines.length)
