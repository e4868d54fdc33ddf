"""Times how long a parallel loop's first thread waits for the others. See runtime.note_wait."""

from openmp cimport omp_get_thread_num, omp_get_wtime


cdef enum:
    LONG_WAIT = 500  # microseconds: ten times what waking a thread takes, and below any time slice


cdef struct Watch:
    double started
    double finished  # the first thread's last task
    Py_ssize_t n_tasks


cdef inline Watch started() noexcept nogil:
    cdef double now = omp_get_wtime()
    return Watch(now, now, 0)


cdef inline void lap(Watch* watch) noexcept nogil:
    """Call it at the end of each task."""
    if omp_get_thread_num() == 0:
        watch.finished = omp_get_wtime()
        watch.n_tasks += 1


cdef inline int report(const Watch* watch) except -1:
    """The wait, beyond the two tasks by which threads may differ on an idle machine.

    A thread that had fewer than two tasks cannot tell how long the others' were.
    """
    cdef double task = (watch.finished - watch.started) / max(watch.n_tasks, 1)
    cdef double seconds = omp_get_wtime() - watch.finished - 2 * task
    if watch.n_tasks > 1 and seconds > LONG_WAIT * 1e-6:
        from parzen._core.runtime import note_wait

        note_wait(seconds)
    return 0
