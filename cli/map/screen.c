#include "cli/map/screen.h"

#include "cli/signals.h"
#include "common/try.h"
#include "report/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct progress progress;
static bool has_bar, is_drawn;
static bool stdout_is_terminal;
static bool is_within_line; /* The output so far has no last newline, and a bar would erase it. */

static struct {
    bool is_on;
    size_t size;
    char bytes[64 << 10];
} gathered;

bool screen_start(bool wants_bar) {
    progress = progress_start();
    has_bar = wants_bar && isatty(STDERR_FILENO);
    stdout_is_terminal = isatty(STDOUT_FILENO);
    return has_bar;
}

void screen_erase(void) {
    if (is_drawn)
        progress_erase(&progress);
    is_drawn = false;
}

/* Output to a pipe may reach the same terminal a moment later, so it erases the bar too. */
static rchan_status write_now(int descriptor, struct span text) {
    if (!text.size)
        return RCHAN_OK;
    if (has_bar && lseek(descriptor, 0, SEEK_CUR) < 0)
        screen_erase();
    if (descriptor == STDERR_FILENO || stdout_is_terminal)
        is_within_line = text.bytes[text.size - 1] != '\n';
    return write_until_signal(descriptor, text.bytes, text.size, &(size_t){0});
}

static rchan_status write_gathered(void) {
    struct span text = {gathered.bytes, gathered.size};
    gathered.size = 0;
    return write_now(STDOUT_FILENO, text);
}

rchan_status screen_write(int descriptor, struct span text) {
    if (!gathered.is_on || !text.size)
        return write_now(descriptor, text);
    if (descriptor != STDOUT_FILENO || text.size > sizeof gathered.bytes - gathered.size) {
        TRY(write_gathered());
        return write_now(descriptor, text);
    }
    memcpy(gathered.bytes + gathered.size, text.bytes, text.size);
    gathered.size += text.size;
    return RCHAN_OK;
}

void screen_gather(void) { gathered.is_on = true; }

rchan_status screen_flush(void) {
    gathered.is_on = false;
    return write_gathered();
}

void screen_draw(int64_t done, int64_t stored, int64_t failed, int64_t total, int64_t read) {
    if (!has_bar || is_within_line || !progress_is_due(&progress))
        return;
    int64_t ended = done + failed;
    char left[48] = "time left unknown";
    if (total > 0 && ended > stored) {
        double rate = (double)(ended - stored) / progress_seconds(&progress);
        int64_t seconds = (int64_t)((double)(total - ended) / rate + 0.999);
        snprintf(left, sizeof left, "%" PRId64 ":%02d:%02d left", seconds / 3600,
                 (int)(seconds / 60 % 60), (int)(seconds % 60));
    }
    char text[160];
    snprintf(text, sizeof text, "%" PRId64 " of %" PRId64 "%s done, %" PRId64 " failed, %s", done,
             total < 0 ? read : total, total < 0 ? "+" : "", failed, left);
    progress_draw_bar(&progress, total > 0 ? (double)ended / (double)total : 0, text);
    is_drawn = true;
}
