# cython: auto_pickle=False
"""Sharing a kernel's jobs among threads: torch's own, if loss/openmp.py has found them."""

from ctcasr.threads import run_in_threads

ctypedef void (*Task)(void* jobs) noexcept nogil
ctypedef void (*Parallel)(Task, void* jobs, unsigned threads, unsigned flags) noexcept nogil

cdef Parallel openmp_parallel = NULL


def use_openmp(size_t address):
    """Run jobs through the GOMP_parallel at this address or, with 0, on ctcasr's own pool."""
    global openmp_parallel
    openmp_parallel = <Parallel><void*>address


cdef class Jobs:
    """Threads call `work`, which does the job that `take_next` gives until none is left."""

    cdef void work(self) noexcept nogil:
        pass

    def work_without_gil(self):
        with nogil:
            self.work()

    cdef run(self, unsigned threads, Py_ssize_t useful):
        """Do all the jobs, which are enough to keep `useful` threads busy."""
        if min(threads, useful) <= 1:
            self.work_without_gil()
        elif openmp_parallel != NULL:
            with nogil:  # A smaller team than torch's would end threads that torch must restart.
                openmp_parallel(work_on, <void*>self, threads, 0)
        else:
            run_in_threads(self.work_without_gil, min(threads, useful))


cdef void work_on(void* jobs) noexcept nogil:
    (<Jobs>jobs).work()
