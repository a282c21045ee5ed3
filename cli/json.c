#include "cli/json.h"

#include "common/try.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int json_descriptor = STDOUT_FILENO;

void reserve_stdout_for_json(void) {
    int copy = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
        json_descriptor = copy;
}

rchan_status print_json(const rchan_value *value) {
    RCHAN_AUTO const char *text = NULL;
    TRY(rchan_value_json(value, &text));
    if (dprintf(json_descriptor, "%s\n", text) < 0)
        return rchan_fail("cannot write to stdout: %s", strerror(errno));
    return RCHAN_OK;
}

rchan_status print_source_json(const rchan_source *one, const rchan_source *all) {
    RCHAN_AUTO rchan_value *value = NULL;
    TRY(describe_source(&value, one, all));
    return print_json(value);
}

rchan_status print_load_json(const struct finished_load *load) {
    RCHAN_AUTO rchan_value *value = NULL;
    TRY(describe_load(&value, load));
    return print_json(value);
}
