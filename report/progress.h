/* Times a load, and draws its progress bar on stderr. */
#pragma once

#include <rchan/load.h>

#include <time.h>

struct progress {
    struct timespec start;
    double drawn_at; /* when the bar was last drawn, in seconds since `start`; 0 if never */
};

struct progress progress_start(void);

/* Returns the seconds since progress_start. */
double progress_seconds(const struct progress *progress);

/* The callback for rchan_load_options.progress. Its context must be a struct progress. */
rchan_load_progress progress_draw;

/* Clears the bar from the terminal, if it was drawn. */
void progress_erase(const struct progress *progress);
