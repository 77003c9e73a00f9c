# A job's rows are cut into blocks by shape alone; the caller and any helpers claim blocks,
# and the caller adds the blocks' sums in block order. So the bits do not depend on who ran what,
# and no sweep waits for a helper that has claimed nothing. docs/architecture.md has the reasons.
#
# Work is counted in multiply-adds of the tile products, of which a core does some 30 a nanosecond.

cdef extern from "<chrono>" namespace "std::chrono" nogil:
    cppclass microseconds:
        int64_t count()
    cppclass ticks "std::chrono::steady_clock::duration":
        pass
    cppclass time_point "std::chrono::steady_clock::time_point":
        ticks time_since_epoch()
    time_point clock_now "std::chrono::steady_clock::now"()
    microseconds in_microseconds "std::chrono::duration_cast<std::chrono::microseconds>"(ticks)

cdef enum:
    BLOCK_WORK = 1 << 16  # enough to repay a claim and the move of its sums between cores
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
    cdef Crew* crew
    cdef atomic[int64_t]* sweep_number
    cdef atomic[int64_t]* finished_blocks  # over all sweeps
    cdef atomic[int64_t]* claims  # for each block, the number of the last sweep to claim it
    cdef atomic[int] stopped
    cdef object error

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
        cdef double work = self.sweep_work * n_sweeps
        refuse_if_stopped()
        cdef Team team = idle_team() if self.n_blocks > 1 and work >= 2 * SHARED_WORK else None
        if team is None:
            return self.run_with(routine, None, 1)
        with team:
            return self.run_with(routine, team, 1 + team.recruit(self.n_blocks - 1, work))

    cdef int run_with(self, Routine routine, Team team, int n_workers) except -1:
        cdef Worker caller
        cdef list owner = []
        self.n_workers = n_workers
        self.stopped.store(False)
        self.scratch = allocate(owner, n_workers, self.scratch_size)
        caller = self.worker(0)
        if n_workers > 1:
            self.sweep_number = <atomic[int64_t]*>allocate(owner, self.n_blocks + 2, COUNTER_GAP)
            clear(<double*>self.sweep_number, (self.n_blocks + 2) * COUNTER_GAP)
            self.finished_blocks = self.sweep_number + COUNTER_GAP
            self.claims = self.finished_blocks + COUNTER_GAP
            self.crew = team.crew
            self.crew.assist = assist
            self.crew.job.store(<void*>self)
        with nogil:
            routine.lead(&caller)
            if n_workers > 1:
                withdraw_job(self.crew)
        if self.error is not None:
            error, self.error = self.error, None
            raise error
        return 0

    cdef Worker worker(self, int index) noexcept nogil:
        return Worker(index, self.scratch + index * self.scratch_size, idle_lookahead(), 0.0, 0.0)

    cdef void assist(self, int index) noexcept nogil:
        cdef Worker helper
        if index < self.n_workers:
            helper = self.worker(index)
            self.claim_blocks(self.sweep_number.load(), &helper)

    cdef bint sweep(self, Worker* caller) noexcept nogil:
        """Have every block run once. False if the job was stopped."""
        cdef Py_ssize_t block
        cdef int64_t number, waits = 0
        if self.n_workers == 1:
            for block in range(self.n_blocks):
                self.run_block(block, caller)
        else:
            number = self.sweep_number.fetch_add(1) + 1
            call_helpers(self.crew, self.n_workers - 1)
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
            refuse_if_stopped()
        except BaseException as error:
            self.fail(error)

    cdef void fail(self, error) noexcept:
        self.error = error
        self.stopped.store(True)


cdef int refuse_if_stopped() except -1:
    stop = threads.local.stop
    if stop is not None and stop.is_set():
        raise KeyboardInterrupt
    return 0


cdef void assist(void* job, int index) noexcept nogil:
    (<Job>job).assist(index)
