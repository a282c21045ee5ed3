/* A reader reads tiles with several threads. It is a counted handle, and only one thread, its
 * driving thread, may call these functions. reader.c describes the life cycle and the lock. */
#pragma once

#include "loaders/base/thread_pool.h"
#include "loaders/io/read_context.h"
#include "loaders/load/spec.h"

struct reader;

/* With more threads than this, several threads share each run. */
enum { MAX_RUNS = 16 };

/* A range of consecutive tasks that one thread is working through. */
struct task_run {
    size_t next, end;
};

/* One tile that is being read. The caller provides the struct, and must keep it in place from
 * reader_start until reader_finish or reader_abandon. */
struct tile_read {
    struct region region;
    struct read_counters counters;
    size_t tasks, taken, running; /* in all, started so far, and under way now */
    struct task_run runs[MAX_RUNS];
    struct copy_group copies;
    struct first_failure failure;
    struct tile_read *next;
};

/* Makes a reader, which borrows the spec. The thread must have selected the device. Finish or
 * abandon every tile before releasing the reader. */
rchan_status reader_new(struct reader **out, const struct load_spec *spec, struct device device,
                        int threads);

/* Queues the tile's tasks and returns. The pool's threads start on them at once. */
void reader_start(struct reader *reader, struct tile_read *reading, struct region region);

/* Whether a thread or the GPU will soon be idle unless another tile is started. */
bool reader_wants_more(struct reader *reader);

/* Runs one of this tile's tasks in the calling thread. Returns false if all have been taken. */
bool reader_help(struct reader *reader, struct tile_read *reading);

/* Waits until all the tile's tasks and copies have ended. It must be the oldest tile, and all its
 * tasks must have been taken. On RCHAN_OK, the tile's rows are in its block. */
rchan_status reader_finish(struct reader *reader, struct tile_read *reading);

/* Drops the tile's tasks that have not started, and waits for the rest. The error message is
 * preserved. */
void reader_abandon(struct reader *reader, struct tile_read *reading);
