/* Reads tiles with several threads. A reader is a handle, and one thread calls it: its owner.
 *
 * A tile is cut into tasks. The owner and the pool's threads each take a run of them, and go
 * straight on from one tile to the next. A task ends when its bytes are read. Their copy to a GPU
 * may still be under way, and only reader_finish waits for that. */
#pragma once

#include "loaders/base/parallel.h"
#include "loaders/io/read_context.h"
#include "loaders/load/spec.h"

struct reader;

/* The tasks that one thread means to do next. Beyond this many, threads share their runs. */
enum { MAX_RUNS = 16 };
struct task_run {
    size_t next, end;
};

/* One tile that is being read. The reader uses it from reader_start until reader_finish. */
struct reading {
    struct span span;
    struct read_counters read_counters;
    size_t tasks, taken, running;
    struct task_run runs[MAX_RUNS];
    struct copies copies;
    struct first_failure failure;
    struct reading *next;
};

/* It borrows the job, and the thread must have entered the site. Finish every reading before
 * the reader is released. */
rchan_status reader_new(struct reader **out, const struct job *job, struct site site, int threads);

/* Queues the tile's tasks, on which the pool's threads begin at once. */
void reader_start(struct reader *reader, struct reading *reading, struct span span);

/* Whether a thread or the GPU would soon be idle without another tile. */
bool reader_wants_more(struct reader *reader);

/* Does one of this tile's tasks in this thread. Returns false if all of them have been taken. */
bool reader_help(struct reader *reader, struct reading *reading);

/* Waits until nothing more is written to the oldest tile, all of whose tasks must have been taken.
 * On RCHAN_OK the tile is in place. */
rchan_status reader_finish(struct reader *reader, struct reading *reading);

/* Drops the tasks that nobody has taken, and waits for the others. The error is left alone. */
void reader_abandon(struct reader *reader, struct reading *reading);
