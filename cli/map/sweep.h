/* What the master of `rchan map` shares with every process that runs its jobs. */
#pragma once

#include "cli/jobs/job_flags.h"
#include "cli/jobs/template.h"

struct sweep {
    rchan_channel *jobs, *results; /* see inputs.h and record.h for their items */
    struct job_settings settings;
    struct template template;
    bool has_joblog;
};

/* Lets other processes ask for the sweep. The master calls it before rchan_init. They get their
 * answer only after sweep_publish. */
rchan_status sweep_register(void);

/* `sweep` must last until the process ends. It is NULL if the master could not start. */
void sweep_publish(const struct sweep *sweep);

/* Asks the master for its sweep. What it points to is never freed. */
rchan_status sweep_fetch(struct sweep *out);

/* Asks the master for `count` slot numbers in a row that no other process has. */
rchan_status sweep_number_slots(int *first, size_t count);

/* Closes the jobs channel if --halt-after says so. With that flag the channel is a rendezvous, and
 * holds only jobs that have been tried. So no new job starts, and those have their remaining tries.
 */
rchan_status sweep_halt_if_due(const struct sweep *sweep);
