# Helper threads. They are started once the work so far would have repaid them, serve every job of
# a call, and are joined before it returns. Between sweeps they spin, and then sleep on a lock.

cdef extern from "<thread>" nogil:
    cppclass thread "std::thread":
        thread(void (*)(void*, int) noexcept nogil, void*, int) except +
        void join()
    void yield_processor "std::this_thread::yield"()

ctypedef void* void_pointer

cdef enum:
    MOST_BLOCKS = 64  # of a job, and so the most threads
    HELPER_WORK = 1 << 21  # enough to repay starting and joining a thread
    SHARED_WORK = 1 << 18  # and to repay calling one that is there
    SPINS = 200  # some microseconds, which is the gap between the sweeps of one job
    YIELDS = 3000  # about a millisecond, which is that between the jobs of one fit


cdef cppclass Crew:
    atomic[int64_t] n_calls
    atomic[int] n_inside  # the helpers that may be looking at the job
    atomic[int] is_dismissed
    atomic[void_pointer] job
    void (*assist)(void*, int) noexcept nogil
    atomic[int] is_asleep[MOST_BLOCKS]
    PyThread_type_lock beds[MOST_BLOCKS]  # each is held, but for waking its helper
    thread* helpers[MOST_BLOCKS]


@cython.final
cdef class Team:
    """The jobs that this thread runs within `with Team():` share their helpers."""

    cdef Crew* crew
    cdef int n_helpers, most_helpers, depth
    cdef double work  # of its jobs so far
    cdef object process, outer

    def __enter__(self):
        if not self.depth:
            self.outer, threads.local.team = threads.local.team, self
        self.depth += 1

    def __exit__(self, *_):
        self.depth -= 1
        if not self.depth:
            threads.local.team = self.outer
            self.disband()

    def __dealloc__(self):
        if self.crew:  # an interrupt came between __enter__ and its block
            self.disband()

    cdef int recruit(self, Py_ssize_t most, double work) except -1:
        """The count of helpers for a job of this work."""
        self.work += work
        most = <Py_ssize_t>min(most, work / SHARED_WORK - 1, self.work / HELPER_WORK - 1)
        if most > 0 and not self.crew:
            self.most_helpers = min(threads.get_num_threads(), MOST_BLOCKS) - 1
            self.process, self.crew = os.getpid(), new_crew()
        while self.n_helpers < min(most, self.most_helpers):
            if start_helper(self.crew, self.n_helpers + 1):
                self.n_helpers += 1
            else:  # out of threads: helpers are optional
                self.most_helpers = self.n_helpers
        return max(min(most, self.n_helpers), 0)

    cdef bint is_forked(self) except -1:
        return self.crew != NULL and self.process != os.getpid()

    cdef int disband(self) except -1:
        cdef Crew* crew = self.crew
        cdef int index
        if crew and not self.is_forked():  # a forked child has none of the threads
            with nogil:
                crew.is_dismissed.store(True)
                call_helpers(crew, self.n_helpers)
                for index in range(1, self.n_helpers + 1):
                    crew.helpers[index].join()
                    del crew.helpers[index]
            for index in range(1, self.n_helpers + 1):
                PyThread_free_lock(crew.beds[index])
            del crew
        self.crew = NULL
        self.n_helpers = 0
        return 0


cdef Team idle_team():
    """That of the present call; or a new one, if there is none or a signal came during its job."""
    cdef Team team = threads.local.team
    return Team() if team is None or team.depth > 1 or team.is_forked() else team


cdef Crew* new_crew() except NULL:
    cdef Crew* crew = new Crew()
    memset(<void*>crew, 0, sizeof(Crew))
    return crew


cdef bint start_helper(Crew* crew, int index) except -1:
    crew.beds[index] = PyThread_allocate_lock()
    if not crew.beds[index]:
        return False
    PyThread_acquire_lock(crew.beds[index], NOWAIT_LOCK)
    try:
        crew.helpers[index] = new thread(serve, <void*>crew, index)
    except (RuntimeError, MemoryError):
        PyThread_free_lock(crew.beds[index])
        return False
    return True


cdef void serve(void* shared, int index) noexcept nogil:
    """A helper thread's whole life."""
    cdef Crew* crew = <Crew*>shared
    cdef int64_t seen = 0, waits = 0
    cdef void* job
    while not crew.is_dismissed.load():
        if crew.n_calls.load() != seen:
            seen, waits = crew.n_calls.load(), 0
            crew.n_inside.fetch_add(1)
            job = crew.job.load()
            if job:
                crew.assist(job, index)
            crew.n_inside.fetch_sub(1)
        elif waits < SPINS + YIELDS:
            wait(&waits)
        else:
            crew.is_asleep[index].store(True)
            # Whoever clears the flag decides: the caller by releasing the lock, or this thread.
            if (
                crew.n_calls.load() == seen and not crew.is_dismissed.load()
                or not crew.is_asleep[index].exchange(False)
            ):
                PyThread_acquire_lock(crew.beds[index], WAIT_LOCK)


cdef void call_helpers(Crew* crew, int count) noexcept nogil:
    cdef int index
    crew.n_calls.fetch_add(1)
    for index in range(1, count + 1):
        if crew.is_asleep[index].load() and crew.is_asleep[index].exchange(False):
            PyThread_release_lock(crew.beds[index])


cdef void withdraw_job(Crew* crew) noexcept nogil:
    cdef int64_t waits = 0
    crew.job.store(NULL)
    while crew.n_inside.load():
        wait(&waits)


cdef inline void wait(int64_t* waits) noexcept nogil:
    """Spin at first, and then offer the core to others. A timed sleep can last 15 ms on Windows."""
    waits[0] += 1
    if waits[0] > SPINS:
        yield_processor()
    else:
        pause_processor()
