/* Draws the times and the speed-up of the rbf example, against the size N, as SVG. */
#pragma once

#include <rchan/status.h>

struct timing {
    double size, serial_ms, parallel_ms;
};

/* Writes the plot to `path`. The timings must be in ascending order of size. */
rchan_status plot(const char *path, const struct timing *timings, int count);
