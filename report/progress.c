#include "report/progress.h"

#include "report/size.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_COLUMNS = 30, DRAWS_PER_SECOND = 20 };

struct progress progress_start(void) {
    struct progress progress = {0};
    clock_gettime(CLOCK_MONOTONIC, &progress.start);
    return progress;
}

double progress_seconds(const struct progress *progress) {
    struct timespec now = progress_start().start;
    return (double)(now.tv_sec - progress->start.tv_sec) +
           (double)(now.tv_nsec - progress->start.tv_nsec) / 1e9;
}

/* The bar stays narrower than the terminal, because \r cannot go back over a wrapped line. */
static int usable_columns(void) {
    struct winsize window;
    return !ioctl(STDERR_FILENO, TIOCGWINSZ, &window) && window.ws_col ? window.ws_col - 1 : 79;
}

rchan_status progress_draw(const rchan_tile_report *tile, size_t bytes_done, size_t bytes,
                           void *context) {
    (void)tile;
    struct progress *progress = context;
    double now = progress_seconds(progress);
    if (!bytes || (progress->drawn_at > 0 && bytes_done < bytes &&
                   now < progress->drawn_at + 1.0 / DRAWS_PER_SECOND))
        return RCHAN_OK;
    progress->drawn_at = now;
    double fraction = (double)bytes_done / (double)bytes;
    char bar[BAR_COLUMNS + 1] = "";
    for (int i = 0; i < BAR_COLUMNS; i++)
        bar[i] = i < (int)(fraction * BAR_COLUMNS) ? '#' : '-';
    char line[160];
    snprintf(line, sizeof line, "[%s] %3d%%  %s of %s  %.2f GB/s", bar, (int)(100 * fraction),
             size_text(bytes_done).text, size_text(bytes).text, (double)bytes_done / now / 1e9);
    fprintf(stderr, "\r%.*s\033[K", usable_columns(), line);
    return RCHAN_OK;
}

void progress_erase(const struct progress *progress) {
    if (progress->drawn_at > 0)
        fputs("\r\033[K", stderr);
}
