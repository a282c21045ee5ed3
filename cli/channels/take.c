/* `rchan take`: prints the items of a named channel.
 *
 * An item must leave the channel only once it has been written whole, so each round has four steps:
 *
 *   1. Lease a batch of items.
 *   2. Print them into a buffer, and note where each one ends.
 *   3. Write the buffer to stdout when it is full, and at the end. A large item skips the buffer.
 *   4. Finish the lease for the items that were written whole. The rest return to the channel.
 *
 * The rounds end when the channel does, at --count or --timeout, when stdout has no reader, or at a
 * signal. A signal interrupts the wait, or a write to anything but a file (see signals.h). Once
 * step 4 is done, the process raises the signal again, so that its parent sees how it ended.
 *
 * Everything else runs on the main thread, so there are no locks. */
#include "cli/channels/gather.h"
#include "cli/channels/items.h"
#include "cli/channels/work_failure.h"
#include "cli/signals.h"
#include "common/try.h"
#include "common/writes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NULLS, COUNT, TIMEOUT, JSON, SET_ASIDE };
enum { BATCH = 4096, BUFFER_BYTES = 256 << 10 };
enum { EXIT_TIMEOUT = 3, EXIT_EARLY_CLOSE = 4 };
enum { AFTER_FAILURE_MS = 1000 }; /* the longest wait for an item once a work has failed */

/* Whether a signal was caught, or nobody reads stdout any more. */
static bool should_stop(void) {
    struct pollfd out = {STDOUT_FILENO, 0};
    return caught_signal() || (poll(&out, 1, 0) > 0 && out.revents & (POLLERR | POLLHUP));
}

/* Tells a wait in rchan to end. It also does so, once, when a work of the script has failed. */
static bool is_interrupted(void *work_has_failed) {
    return should_stop() || (!*(bool *)work_has_failed && work_failure_exists());
}

/* Items on their way to stdout. The buffer never grows, so no lack of memory can cut an item. */
static struct {
    char bytes[BUFFER_BYTES];
    size_t ends[BATCH]; /* where each item in the buffer ends */
    size_t size, count;
    size_t whole; /* how many items of the present list have been written whole */
} output;

static bool is_writing_to_file(void) { return lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0; }

/* A write of up to PIPE_BUF bytes reaches a pipe whole or not at all. So each write to a pipe ends
 * with an item, and no signal can cut an item of that size. */
static rchan_status flush_output(void) {
    size_t most = is_writing_to_file() ? BUFFER_BYTES : PIPE_BUF;
    size_t written = 0;
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < output.count; i++)
        if (i + 1 == output.count || output.ends[i + 1] - written > most)
            status = write_until_signal(STDOUT_FILENO, output.bytes, output.ends[i], &written);
    for (size_t i = 0; i < output.count && output.ends[i] <= written; i++)
        output.whole++;
    output.size = output.count = 0;
    return status;
}

static rchan_status write_text(const char *bytes, size_t size, char terminator) {
    if (output.count == BATCH || size >= BUFFER_BYTES - output.size)
        TRY(flush_output());
    if (size >= BUFFER_BYTES) {
        TRY(write_until_signal(STDOUT_FILENO, bytes, size, &(size_t){0}));
    } else {
        memcpy(output.bytes + output.size, bytes, size);
        output.size += size;
    }
    output.bytes[output.size++] = terminator;
    output.ends[output.count++] = output.size;
    return size >= BUFFER_BYTES ? flush_output() : RCHAN_OK;
}

/* Prints an item that JSON cannot hold as an outline, such as ["<3 bytes>"]. Only --set-aside does
 * this, because it removes no item and so loses nothing. */
static rchan_status write_outline(const rchan_value *item, char terminator) {
    RCHAN_AUTO const char *outline = NULL;
    TRY(rchan_value_json(item, &outline));
    return write_text(outline, strlen(outline), terminator);
}

static rchan_status write_item(const rchan_value *list, size_t index,
                               const struct arguments *arguments) {
    RCHAN_AUTO rchan_value *item = NULL;
    struct item_text text;
    char terminator = arguments->values[NULLS] ? '\0' : '\n';
    TRY(rchan_value_at(list, index, &item));
    rchan_status status = item_print(&text, item, arguments->values[JSON]);
    if (status == RCHAN_UNSUPPORTED && arguments->values[SET_ASIDE])
        return write_outline(item, terminator);
    TRY(status);
    status = write_text(text.bytes, text.size, terminator);
    free(text.json);
    return status;
}

/* Writes the items of the list to stdout. If an item cannot be printed, those before it are still
 * written. Even on failure, *whole is the number of items that were written whole. */
static rchan_status write_items(const rchan_value *list, const struct arguments *arguments,
                                size_t *whole) {
    rchan_status status = RCHAN_OK;
    output.whole = *whole = 0;
    for (size_t i = 0; !status && i < rchan_value_length(list); i++)
        status = write_item(list, i, arguments);
    rchan_status flush_status = flush_output();
    if (!writes_have_arrived(STDOUT_FILENO))
        return rchan_fail_with(RCHAN_IO, "cannot write to stdout: %s", strerror(errno));
    *whole = output.whole;
    return flush_status ? flush_status : status;
}

/* Returns the size of the file that stdout appends to, if a write to it seems to have been cut
 * short, or else 0. SIGKILL and a full disk cut a write at the end of a page. */
static off_t size_if_cut(char terminator) {
    enum { PAGE_BYTES = 4096 };
    struct stat facts;
    if (!(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) || fstat(STDOUT_FILENO, &facts) ||
        !S_ISREG(facts.st_mode) || !facts.st_size || facts.st_size % PAGE_BYTES)
        return 0;
    int file = open("/proc/self/fd/1", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    char last = terminator;
    bool is_cut = pread(file, &last, 1, facts.st_size - 1) == 1 && last != terminator;
    close(file);
    return is_cut ? facts.st_size : 0;
}

/* Refuses to append to part of an item, which would make a wrong item of the two. It looks twice,
 * because another process may be in the middle of a write. */
static rchan_status check_output(char terminator) {
    enum { WRITE_MS = 250 };
    if (write(STDOUT_FILENO, "", 0) && errno == EBADF)
        return rchan_fail("stdout is closed");
    off_t size = size_if_cut(terminator);
    poll(NULL, 0, size ? WRITE_MS : 0);
    if (size && size == size_if_cut(terminator))
        return rchan_fail("nothing was taken, because the output file ends with part of an item, "
                          "as after SIGKILL or a full disk; remove that part with `sed -%si '$d' "
                          "FILE` or, if it is whole, end it; then take again",
                          terminator ? "" : "z");
    return RCHAN_OK;
}

/* Leases up to `count` items. If they do not fit in memory together, it leases only the first. */
static rchan_status lease_batch(rchan_lease **out, rchan_channel *channel, size_t count,
                                int timeout_ms) {
    static bool work_has_failed;
    for (;;) {
        bool is_cut_short = work_has_failed && (timeout_ms < 0 || timeout_ms > AFTER_FAILURE_MS);
        rchan_set_interrupt(is_interrupted, &work_has_failed);
        rchan_status status = rchan_lease_take_many(
            channel, count, is_cut_short ? AFTER_FAILURE_MS : timeout_ms, out);
        if (status == RCHAN_CANCELLED && !should_stop())
            work_has_failed = true;
        else if (status == RCHAN_NO_MEMORY && count > 1)
            count = 1;
        else
            return status == RCHAN_TIMEOUT && is_cut_short ? work_failure_read() : status;
    }
}

/* Takes and prints items until *taken reaches `wanted`, or something ends it sooner. */
static rchan_status take(rchan_channel *channel, const struct arguments *arguments, size_t wanted,
                         int timeout_ms, size_t *taken) {
    struct gather gather = {0};
    while (*taken < wanted) {
        RCHAN_AUTO rchan_lease *lease = NULL;
        TRY(lease_batch(&lease, channel, MIN(wanted - *taken, BATCH), timeout_ms));
        size_t whole = 0;
        rchan_status status = write_items(rchan_lease_value(lease), arguments, &whole);
        if (rchan_lease_keep(lease, whole))
            return RCHAN_FAILED;
        *taken += whole;
        if (status == RCHAN_UNSUPPORTED || status == RCHAN_NO_MEMORY)
            return rchan_fail("%s; the item stays in the channel%s", rchan_error(),
                              status == RCHAN_UNSUPPORTED ? ", for C or Python to take" : "");
        TRY(status);
        gather_between_rounds(&gather, whole);
    }
    return RCHAN_OK;
}

static rchan_status list_set_aside(rchan_channel *channel, const struct arguments *arguments) {
    RCHAN_AUTO rchan_value *list = NULL;
    TRY(rchan_lease_set_aside(channel, &list));
    return write_items(list, arguments, &(size_t){0});
}

static int run(const struct arguments *arguments) {
    const char *const *values = arguments->values;
    size_t wanted = values[COUNT] ? flag_number(arguments, COUNT, 0, INT64_MAX) : SIZE_MAX;
    int timeout_ms = flag_milliseconds(arguments, TIMEOUT);
    size_t taken = 0;
    if (values[SET_ASIDE] && (values[COUNT] || values[TIMEOUT]))
        usage_error(arguments->command, "--set-aside goes with neither --count nor --timeout");
    if (check_output(values[NULLS] ? '\0' : '\n'))
        return exit_status(RCHAN_FAILED);
    RCHAN_AUTO rchan_channel *channel = NULL;
    rchan_status status = open_channel(&channel, arguments, 0);
    if (status)
        return exit_status(status);

    catch_signals();
    if (is_writing_to_file()) /* A file never makes it wait, so it finishes its batch. */
        keep_writing_after_signal(1);
    status = values[SET_ASIDE] ? list_set_aside(channel, arguments)
                               : take(channel, arguments, wanted, timeout_ms, &taken);
    raise_caught_signal();
    if (!status || status == RCHAN_CANCELLED || (status == RCHAN_CLOSED && !values[COUNT]))
        return EXIT_SUCCESS;

    int code = EXIT_FAILURE;
    if (status == RCHAN_TIMEOUT) {
        code = EXIT_TIMEOUT;
        rchan_fail("no item came for %s s", values[TIMEOUT]);
    } else if (status == RCHAN_CLOSED) {
        code = EXIT_EARLY_CLOSE;
        rchan_fail("the channel was closed after %zu of %zu items", taken, wanted);
    }
    explain_set_aside(NULL);
    exit_status(rchan_fail("taking from '%s': %s", arguments->words[0], rchan_error()));
    return code;
}

const struct command take_command = {
    "take",
    "CHANNEL",
    "Take items from a named channel, and print one on each line",
    run,
    {
        NULL_FLAG,
        {"count", "COUNT", "take this many (default: all, until the channel is closed)", 'n'},
        {"timeout", "SECONDS", "the longest to wait for each item"},
        {"json", NULL, "print text items as JSON too; other items always are"},
        {"set-aside", NULL, "take nothing, and list the jobs that were given up"},
    },
    .details =
        "An item that cannot be written stays in the channel. The exit status is 3 after a\n"
        "timeout, 4 if the channel ends before COUNT items, and 1 if it ends with an error.\n"
        "If the master has a journal, take delivers what no earlier run has taken, and after\n"
        "a kill it may repeat its last batch. So append its output to a file, with >>.",
    .example = "job=$(rchan take jobs -n 1 --timeout 5)",
};
