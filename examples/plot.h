/* Draws the times and the speed-up of a sweep as SVG. */
#pragma once

#include <rchan/status.h>

struct timing {
    double size, serial_ms, parallel_ms;
};

/* The sizes ascend. */
rchan_status plot(const char *path, const struct timing *timings, int count);
