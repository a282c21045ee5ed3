#include "cli/map/render.h"

#include "cli/command.h"
#include "cli/json.h"

#include <ctype.h>
#include <sys/param.h>

enum { SHOWN_BYTES = 200, EXIT_TIMED_OUT = 124 };

static void write_sanitized(FILE *out, struct span text, size_t limit) {
    char *copy = strndup(text.bytes, MIN(text.size, limit));
    print_sanitized(out, copy ? copy : "?");
    fputs(text.size > limit ? "..." : "", out);
    free(copy);
}

void render_job_name(FILE *out, const struct record *record) {
    fprintf(out, "job %lld (", (long long)record->number);
    write_sanitized(out, span_of(record->input), SHOWN_BYTES);
    fputc(')', out);
}

static struct span last_line(struct span text) {
    while (text.size && isspace((uint8_t)text.bytes[text.size - 1]))
        text.size--;
    const char *newline = memrchr(text.bytes, '\n', text.size);
    return newline ? (struct span){newline + 1, text.bytes + text.size - newline - 1} : text;
}

/* The last try's stderr is shown whole, so only an earlier try's last line is added. */
void render_failure(FILE *out, const struct record *record, int tries) {
    struct span said = last_line(span_of(record->is_last ? NULL : record->errors));
    fputs("rchan: ", out);
    render_job_name(out, record);
    if (record->is_last)
        fprintf(out, " was given up after %d %s", record->attempt,
                record->attempt == 1 ? "try" : "tries");
    else
        fprintf(out, " failed on try %d of %d", record->attempt, tries);
    if (*record->gpu)
        fprintf(out, ", on GPU %s", record->gpu);
    if (record->process != rchan_myid()) {
        fputs(*record->gpu ? " of " : ", on ", out);
        print_sanitized(out, record->host);
    }
    fputs(": ", out);
    print_sanitized(out, record->error);
    if (said.size) {
        fputs("; it said: ", out);
        write_sanitized(out, said, SHOWN_BYTES);
    }
    fputc('\n', out);
}

static rchan_status write_tag(FILE *out, const struct record *record, bool is_for_terminal) {
    for (size_t i = 0; i < rchan_value_length(record->columns); i++) {
        RCHAN_AUTO rchan_value *column = NULL;
        TRY(rchan_value_at(record->columns, i, &column));
        struct span text = span_of(column);
        fputs(i ? " " : "", out);
        if (is_for_terminal)
            write_sanitized(out, text, SIZE_MAX);
        else
            fwrite(text.bytes, 1, text.size, out);
    }
    fputc('\t', out);
    return RCHAN_OK;
}

rchan_status render_tagged(FILE *out, const struct record *record, struct span text,
                           bool is_for_terminal) {
    for (const char *line = text.bytes, *end = line + text.size; line < end;) {
        const char *newline = memchr(line, '\n', end - line);
        const char *next = newline ? newline + 1 : end;
        TRY(write_tag(out, record, is_for_terminal));
        fwrite(line, 1, next - line, out);
        line = next;
    }
    return RCHAN_OK;
}

/* JSON. */

/* As a shell gives it. A try that failed in another way, with no status of its own, has 1. */
static int status_of(const struct record *record) {
    const struct run_summary *run = &record->run;
    if (run->has_timed_out)
        return EXIT_TIMED_OUT;
    return run->signal      ? EXIT_SIGNALLED + run->signal
           : run->exit_code ? run->exit_code
                            : *record->error != '\0';
}

static bool is_utf8(struct span text) {
    for (size_t at = 0, size = 0; at < text.size; at += size)
        if (!(size = character_size((const uint8_t *)text.bytes + at, text.size - at)))
            return false;
    return true;
}

/* JSON's text has U+FFFD for each byte that is not UTF-8. So that nothing is lost, such text is
 * given again under a second key. */
static void write_hex_if_needed(FILE *out, const char *key, const rchan_value *value) {
    struct span text = span_of(value);
    if (is_utf8(text))
        return;
    fprintf(out, ", \"%s_hex\": \"", key);
    for (size_t i = 0; i < text.size; i++)
        fprintf(out, "%02x", (uint8_t)text.bytes[i]);
    fputc('"', out);
}

static rchan_status write_member(FILE *out, const char *key, rchan_item item) {
    RCHAN_AUTO rchan_value *value = NULL;
    RCHAN_AUTO const char *json = NULL;
    TRY(rchan_pack_items(&value, &item, 1));
    TRY(rchan_value_json(value, &json));
    fprintf(out, ", \"%s\": ", key);
    write_json_escaped(out, json);
    return RCHAN_OK;
}

static rchan_item text_or_null(const char *text) {
    return *text ? RCHAN_ITEM(text) : (rchan_item){RCHAN_TAG_NONE};
}

rchan_status render_json(FILE *out, const struct record *record) {
    const struct run_summary *run = &record->run;
    fprintf(out, "{\"job\": %lld", (long long)record->number);
    TRY(write_member(out, "input", RCHAN_ITEM(record->input)));
    TRY(write_member(out, "columns", RCHAN_ITEM(record->columns)));
    fprintf(out, ", \"status\": %d, \"tries\": %d, \"seconds\": %.3f", status_of(record),
            record->attempt, run->seconds);
    TRY(write_member(out, "error", text_or_null(record->error)));
    TRY(write_member(out, "host", text_or_null(record->host)));
    TRY(write_member(out, "gpu", text_or_null(record->gpu)));
    TRY(write_member(out, "stdout", RCHAN_ITEM(record->output)));
    TRY(write_member(out, "stderr", RCHAN_ITEM(record->errors)));
    write_hex_if_needed(out, "input", record->input);
    write_hex_if_needed(out, "stdout", record->output);
    write_hex_if_needed(out, "stderr", record->errors);
    fputs("}\n", out);
    return RCHAN_OK;
}
