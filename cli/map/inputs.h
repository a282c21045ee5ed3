/* The inputs of `rchan map`: the product of its ::: lists, or the lines of stdin. Each becomes a
 * job, which is a tuple of its number, its text, the list of its columns, and the id of its row in
 * the journal or 0. With a journal, an input whose result is stored becomes no job. */
#pragma once

#include "cli/command.h"
#include "cli/jobs/template.h"
#include "cli/map/columns.h"

#include <stdatomic.h>

#define LIST_MARK ":::"

struct inputs {
    /* These are set before inputs_start. */
    const char *const *lists; /* the words after the first :::, or NULL to read stdin */
    char terminator;          /* of a line */
    struct separator separator;
    const struct template *template;
    rchan_channel *jobs;
    bool has_journal;
    bool reads_ahead; /* so that the number of inputs is known early, for the bar */

    /* Any thread may read these. `error` is set before `has_ended`. */
    _Atomic int64_t read;     /* how many inputs have been read */
    _Atomic int64_t total;    /* how many there are, or -1 until that is known */
    atomic_bool has_ended;    /* every input has been read, or one could not be */
    struct saved_error error; /* "" unless one could not be */
};

/* Fails if the command line is enough to tell that the inputs will not do. */
rchan_status inputs_check(const struct inputs *inputs);

/* Starts a thread that puts the jobs in `jobs`, and then closes it. The thread stops early if
 * another closes that channel. `inputs` must last until the process ends. */
rchan_status inputs_start(struct inputs *inputs);
