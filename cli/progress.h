/* A load's clock, and its progress bar on stderr. */
#pragma once

#include <rchan/load.h>

#include <time.h>

struct progress {
    struct timespec start;
    double drawn_at; /* 0 until it is drawn */
};

struct progress progress_start(void);
double progress_seconds(const struct progress *progress);

/* Its context is a struct progress. */
rchan_load_progress progress_draw;

void progress_erase(const struct progress *progress);
