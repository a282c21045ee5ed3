#include "report/progress.h"

#include "report/size.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum { BAR_COLUMNS = 30, LEAST_BAR_COLUMNS = 10, DRAWS_PER_SECOND = 20 };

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

bool progress_is_due(const struct progress *progress) {
    return progress->drawn_at <= 0 ||
           progress_seconds(progress) >= progress->drawn_at + 1.0 / DRAWS_PER_SECOND;
}

void progress_draw_bar(struct progress *progress, double fraction, const char *text) {
    progress->drawn_at = progress_seconds(progress);
    int columns = usable_columns();
    int bar_columns = MAX(MIN(BAR_COLUMNS, columns - (int)strlen(text) - 3), LEAST_BAR_COLUMNS);
    char bar[BAR_COLUMNS + 1] = "";
    for (int i = 0; i < bar_columns; i++)
        bar[i] = i < (int)(fraction * bar_columns) ? '#' : '-';
    char line[200];
    snprintf(line, sizeof line, "[%s] %s", bar, text);
    fprintf(stderr, "\r%.*s\033[K", columns, line);
}

rchan_status progress_draw(const rchan_tile_report *tile, size_t bytes_done, size_t bytes,
                           void *context) {
    (void)tile;
    struct progress *progress = context;
    if (!bytes || (bytes_done < bytes && !progress_is_due(progress)))
        return RCHAN_OK;
    double fraction = (double)bytes_done / (double)bytes;
    char text[128];
    snprintf(text, sizeof text, "%3d%%  %s of %s  %.2f GB/s", (int)(100 * fraction),
             size_text(bytes_done).text, size_text(bytes).text,
             (double)bytes_done / progress_seconds(progress) / 1e9);
    progress_draw_bar(progress, fraction, text);
    return RCHAN_OK;
}

void progress_erase(const struct progress *progress) {
    if (progress->drawn_at > 0)
        fputs("\r\033[K", stderr);
}
