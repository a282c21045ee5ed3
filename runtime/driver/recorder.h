/* Writes one core's trace: a file of JSON lines. Each line is one write, made under the core's
 * lock, so a message is on record before it leaves, and a kill loses nothing that came before. */
#pragma once

#include "runtime/core/describe.h"

enum { TRACE_VERSION = 1 };

struct recorder {
    int64_t (*now_us)(void);
    int file;
    uint64_t room; /* before the limit on a file's size, which would raise a signal */
};

/* Makes the core's file in the folder, and becomes its witness until it halts. */
rchan_status recorder_open(struct recorder *recorder, struct core *core, const char *folder,
                           int64_t (*now_us)(void));

/* Takes `facts`. With the core's lock held. */
void recorder_write(struct core *core, const char *event, json_t *facts);

/* Makes a folder and those above it. RCHAN_IO. */
rchan_status folder_make(const char *path);
