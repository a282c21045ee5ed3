#include "cli/json.h"

#include "common/buffer.h"
#include "common/errors.h"
#include "common/text.h"
#include "common/writes.h"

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

/* JSON allows DEL and the C1 controls as they are, but a terminal may act on them. They can only be
 * inside a string, where an escape means the same. */
void write_json_escaped(FILE *out, const char *json) {
    while (*json) {
        size_t length = printable_length(json);
        fwrite(json, 1, length, out);
        json += length;
        json += *json == '\xc2'; /* The second byte of a C1 control is its code point. */
        if (*json)
            fprintf(out, "\\u%04x", (uint8_t)*json++);
    }
}

rchan_status print_json_text(const char *json) {
    char *line = NULL;
    size_t size = 0;
    FILE *out = memory_stream_open(&line, &size);
    if (!out)
        return fail_memory();
    write_json_escaped(out, json);
    rchan_status status = fclose(out) ? fail_memory() : RCHAN_OK;
    if (!status &&
        (dprintf(json_descriptor, "%s\n", line) < 0 || !writes_have_arrived(json_descriptor)))
        status = rchan_fail("cannot write to stdout: %s", strerror(errno));
    free(line);
    return status;
}

rchan_status print_json(const rchan_value *value) {
    RCHAN_AUTO const char *text = NULL;
    TRY(rchan_value_json(value, &text));
    return print_json_text(text);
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
