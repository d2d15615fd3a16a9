cdef extern from * nogil:
    """
    #define take_next(counter) __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED)
    """
    Py_ssize_t take_next(Py_ssize_t* counter)


cdef class Jobs:
    cdef Py_ssize_t next_job
    cdef void work(self) noexcept nogil
    cdef run(self, unsigned threads, Py_ssize_t useful)
