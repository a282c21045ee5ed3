/* Times a load or a sweep, and draws its progress bar on stderr. */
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

/* Returns whether enough time has passed to draw the bar again. */
bool progress_is_due(const struct progress *progress);

/* Draws a bar that is filled to `fraction`, and then the text. */
void progress_draw_bar(struct progress *progress, double fraction, const char *text);

/* The callback for rchan_load_options.progress. Its context must be a struct progress. */
rchan_load_progress progress_draw;

/* Clears the bar from the terminal, if it was drawn. */
void progress_erase(const struct progress *progress);
