# Threads. A job's rows are cut into blocks by shape alone; the caller and any helpers claim blocks,
# and the caller adds the blocks' sums in block order. So the bits do not depend on who ran what,
# and a helper that is late, or never starts, delays nobody. docs/architecture.md has the reasons.
#
# Work is counted in multiply-adds of the tile products, of which a core does some 30 a nanosecond.

cdef extern from "<thread>" nogil:
    cppclass thread "std::thread":
        thread(void (*)(void*, int) noexcept nogil, void*, int) except +
        void join()
    void yield_processor "std::this_thread::yield"()
    void sleep_for "std::this_thread::sleep_for"(microseconds)

cdef extern from "<chrono>" namespace "std::chrono" nogil:
    cppclass microseconds:
        microseconds(int)
        int64_t count()
    cppclass ticks "std::chrono::steady_clock::duration":
        pass
    cppclass time_point "std::chrono::steady_clock::time_point":
        ticks time_since_epoch()
    time_point clock_now "std::chrono::steady_clock::now"()
    microseconds in_microseconds "std::chrono::duration_cast<std::chrono::microseconds>"(ticks)

cdef enum:
    MOST_BLOCKS = 64
    BLOCK_WORK = 1 << 16  # enough to repay a claim and the move of its sums between cores
    HELPER_WORK = 1 << 21  # enough to repay starting and joining a thread
    CLOCK_WORK = 1 << 20  # between looks at the clock
    COUNTER_GAP = 16  # counters lie 128 bytes apart, so that they share no cache line


cdef struct Worker:
    int index  # 0 is the caller
    double* scratch
    Lookahead ahead
    double work_since_clock
    double signals_due


cdef class Routine:
    """What the caller does while the helpers stand by."""

    cdef void lead(self, Worker* caller) noexcept nogil:
        pass


cdef class Job(Routine):
    """Blocks of work. A job owns every buffer that its threads touch; it serves one call."""

    cdef list buffers
    cdef Py_ssize_t n_blocks, scratch_size
    cdef double sweep_work
    cdef int n_workers
    cdef double* scratch
    cdef atomic[int64_t]* sweep_number
    cdef atomic[int64_t]* finished_blocks  # over all sweeps
    cdef atomic[int64_t]* claims  # for each block, the number of the last sweep to claim it
    cdef atomic[int] stopped
    cdef object error
    cdef thread* helpers[MOST_BLOCKS]

    def __cinit__(self):
        self.buffers = []

    cdef void plan_blocks(self, Py_ssize_t n_tiles, double sums_share) noexcept:
        """Choose a power of two, to divide among threads. sums_share is a block's sums over X."""
        cdef double most = min(<double>min(n_tiles, MOST_BLOCKS), self.sweep_work / BLOCK_WORK)
        self.n_blocks = 2 if most >= 2 else 1
        while 2 * self.n_blocks <= most and 2 * self.n_blocks * sums_share <= 0.04:
            self.n_blocks *= 2

    cdef void run_block(self, Py_ssize_t block, Worker* worker) noexcept nogil:
        pass

    cdef void lead(self, Worker* caller) noexcept nogil:
        self.sweep(caller)

    cdef int run(self, Routine routine, double n_sweeps) except -1:
        """Run a routine without the GIL, with as many helpers as its sweeps repay."""
        cdef Worker caller
        cdef int index, n_helpers = 0
        cdef double most = min(self.n_blocks, MOST_BLOCKS)
        cdef double worth = min(most, self.sweep_work * n_sweeps / HELPER_WORK)
        cdef list owner = []
        self.n_workers = min(<int>worth, threads.get_num_threads()) if worth >= 2 else 1
        self.stopped.store(False)
        self.scratch = allocate(owner, self.n_workers, self.scratch_size)
        if self.n_workers > 1:
            self.sweep_number = <atomic[int64_t]*>allocate(owner, self.n_blocks + 2, COUNTER_GAP)
            clear(<double*>self.sweep_number, (self.n_blocks + 2) * COUNTER_GAP)
            self.finished_blocks = self.sweep_number + COUNTER_GAP
            self.claims = self.finished_blocks + COUNTER_GAP
        caller = self.worker(0)
        for index in range(1, self.n_workers):
            try:
                self.helpers[n_helpers] = new thread(assist, <void*>self, index)
            except (RuntimeError, MemoryError):  # out of threads: helpers are optional
                break
            n_helpers += 1
        with nogil:
            routine.lead(&caller)
            self.stopped.store(True)
            for index in range(n_helpers):
                self.helpers[index].join()
                del self.helpers[index]
        if self.error is not None:
            error, self.error = self.error, None
            raise error
        return 0

    cdef Worker worker(self, int index) noexcept nogil:
        return Worker(index, self.scratch + index * self.scratch_size, idle_lookahead(), 0.0, 0.0)

    cdef void serve(self, int index) noexcept nogil:
        """A helper thread's whole life."""
        cdef Worker helper = self.worker(index)
        cdef int64_t number, seen = 0, waits = 0
        while not self.stopped.load():
            number = self.sweep_number.load()
            if number == seen:
                wait(&waits)
            else:
                self.claim_blocks(number, &helper)
                seen, waits = number, 0

    cdef bint sweep(self, Worker* caller) noexcept nogil:
        """Have every block run once. False if the job was stopped."""
        cdef Py_ssize_t block
        cdef int64_t number, waits = 0
        if self.n_workers == 1:
            for block in range(self.n_blocks):
                self.run_block(block, caller)
        else:
            number = self.sweep_number.fetch_add(1) + 1
            self.claim_blocks(number, caller)
            while self.finished_blocks.load() < number * self.n_blocks:
                if not self.goes_on(caller, CLOCK_WORK // 64):
                    break
                wait(&waits)
        return not self.stopped.load()

    cdef void claim_blocks(self, int64_t number, Worker* worker) noexcept nogil:
        # Each worker starts in its own range, and walks it backwards on every other sweep: what
        # it read last is still in its cache.
        cdef bint backwards = number % 2 == 0
        cdef Py_ssize_t start = (worker.index + backwards) * self.n_blocks // self.n_workers
        cdef Py_ssize_t turn, block
        cdef int64_t unclaimed, finished = 0
        cdef atomic[int64_t]* claim
        for turn in range(self.n_blocks):
            block = (start + (self.n_blocks - 1 - turn if backwards else turn)) % self.n_blocks
            claim = self.claims + block * COUNTER_GAP
            unclaimed = number - 1
            if claim.load() == unclaimed and claim.compare_exchange_strong(unclaimed, number):
                self.run_block(block, worker)
                finished += 1
        if finished:
            self.finished_blocks.fetch_add(finished)

    cdef inline bint goes_on(self, Worker* worker, double work) noexcept nogil:
        """Call between tiles. The caller runs Python's signal handlers every 40 ms."""
        cdef double now
        worker.work_since_clock += work
        if worker.work_since_clock >= CLOCK_WORK and worker.index == 0:
            worker.work_since_clock = 0.0
            now = 1e-6 * in_microseconds(clock_now().time_since_epoch()).count()
            if now >= worker.signals_due:
                if worker.signals_due:
                    self.handle_signals()
                worker.signals_due = now + 0.04
        return not self.stopped.load()

    cdef void handle_signals(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.fail(error)

    cdef void fail(self, error) noexcept:
        self.error = error
        self.stopped.store(True)


cdef void assist(void* job, int index) noexcept nogil:
    (<Job>job).serve(index)


cdef void wait(int64_t* waits) noexcept nogil:
    """Spin at first, then offer the core to others, and sleep once the wait is long."""
    waits[0] += 1
    if waits[0] > 6000:
        sleep_for(microseconds(50))
    elif waits[0] > 1000:
        yield_processor()
