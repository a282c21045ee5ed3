/* The flags that `rchan work` and `rchan map` share. Each command's table has them together. */
#pragma once

#include "cli/command.h"

enum { SLOTS, GPUS, JOB_TIMEOUT, RETRIES, HALT_AFTER, JOBLOG, AFTER_JOB_FLAGS };
enum { DEFAULT_TRIES = 3 };

/* clang-format off */
#define JOB_FLAGS(jobs_help)                                                                       \
    {"jobs", "N", jobs_help, 'j'},                                                                 \
    {"gpus", "IDS", "give each slot one GPU of all, or of a list such as 0,2,4-7"},                \
    {"timeout", "TIME", "end a try that takes longer, such as 90, 2.5s, 10m, 2h or 1d"},           \
    {"retries", "N", "try a failed job N more times (default 2)"},                                 \
    {"halt-after", "N", "start no more jobs once N have been given up"},                           \
    {"joblog", "FILE", "write a row for each try, as GNU parallel does; +FILE appends"}
/* clang-format on */

struct job_settings {
    size_t slots;     /* 0 if -j was not given */
    const char *gpus; /* "" if --gpus was not given */
    int timeout_ms;
    int tries;
    size_t halt_after; /* 0 for never */
};

/* Reads JOB_FLAGS, which must be the command's first. A wrong value is a usage error. */
struct job_settings read_job_flags(const struct arguments *arguments);
