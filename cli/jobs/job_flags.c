#include "cli/jobs/job_flags.h"

#include "cli/jobs/gpus.h"
#include "cli/jobs/run.h"
#include "common/parse.h"

#include <sys/resource.h>

enum { MAX_RETRIES = 1000000 };
enum { OWN_DESCRIPTORS = 64 }; /* an allowance for what the process opens apart from its jobs */

/* Reads a time that may have several parts, such as 1h30m, and returns it in milliseconds. */
static int flag_time(const struct arguments *arguments, int flag) {
    static const char units[] = "smhd";
    static const double unit_seconds[] = {1, 60, 60 * 60, 24 * 60 * 60, 1};
    const char *at = arguments->values[flag];
    double total_ms = 0;
    bool is_valid = true;
    if (!at)
        return RCHAN_FOREVER;
    while (is_valid && *at) {
        char number[32];
        double ms = 0;
        size_t length = strcspn(at, units);
        snprintf(number, sizeof number, "%.*s", (int)length, at);
        is_valid =
            length < sizeof number && parse_seconds(number, &ms) && (at[length] || !total_ms);
        total_ms += ms * unit_seconds[strchr(units, at[length]) - units];
        at += length + (at[length] != '\0');
    }
    if (!is_valid || total_ms <= 0 || total_ms >= INT32_MAX - 1)
        flag_error(arguments, flag, "a time above 0 and up to 24 days, such as 90, 2.5s or 1h30m");
    return (int)(total_ms + 0.999); /* Rounds up, so that a short timeout does not become 0. */
}

/* Only the hard limit on open files matters, because the library raises the soft limit to it. */
static void check_open_file_limit(const struct command *command, size_t slots) {
    struct rlimit limit;
    size_t needed = OWN_DESCRIPTORS + slots * RUN_DESCRIPTORS;
    if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_max < needed)
        usage_error(command,
                    "-j %zu needs %zu open files, but the limit is %zu; lower -j, raise "
                    "`ulimit -Hn`, or run `rchan %s` several times at once",
                    slots, needed, (size_t)limit.rlim_max, command->name);
}

struct job_settings read_job_flags(const struct arguments *arguments) {
    const char *const *values = arguments->values;
    static struct gpus gpus;
    struct job_settings settings = {.gpus = values[GPUS] ? values[GPUS] : ""};
    settings.slots = flag_number(arguments, SLOTS, 1, MAX_SLOTS);
    settings.timeout_ms = flag_time(arguments, JOB_TIMEOUT);
    settings.tries =
        values[RETRIES] ? (int)flag_number(arguments, RETRIES, 0, MAX_RETRIES) + 1 : DEFAULT_TRIES;
    settings.halt_after = flag_number(arguments, HALT_AFTER, 1, INT64_MAX);
    if (values[GPUS] && strcmp(values[GPUS], "all") != 0 && gpus_parse(&gpus, values[GPUS]))
        flag_error(arguments, GPUS, "all, or a list of numbers or UUIDs such as 0,2,4-7");
    if (values[JOBLOG] && !*values[JOBLOG])
        flag_error(arguments, JOBLOG, "a file");
    check_open_file_limit(arguments->command, settings.slots ? settings.slots : 1);
    return settings;
}
