#include "report/size.h"

#include <stdio.h>

struct size_text size_text(size_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double size = (double)bytes;
    int unit = 0;
    for (; size >= 999.5; unit++)
        size /= 1000;
    struct size_text out;
    snprintf(out.text, sizeof out.text, "%.3g %s", size, units[unit]);
    return out;
}
