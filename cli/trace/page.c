#include "cli/trace/writers.h"

#include "common/try.h"

/* The files of viewer/, joined into one HTML page by cmake/viewer.cmake. */
extern const unsigned char viewer_page[];

/* Marks where the events go in that page. */
#define PLACEHOLDER "@EVENTS@"

/* Writes JSON with each < escaped, so that a traced text such as "</script>" cannot end the page's
 * element. In JSON a < can only be inside a string, where the escape means the same. */
static int write_html_safe(const char *bytes, size_t size, void *out) {
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(bytes[i], out);
    return 0;
}

/* Writes the JSON as one line, and releases it. */
static void write_line(FILE *out, json_t *json) {
    json_dump_callback(json, write_html_safe, out, JSON_COMPACT);
    fputc('\n', out);
    json_decref(json);
}

rchan_status write_lines(FILE *out, struct run *run) {
    while (!ferror(out)) {
        json_t *event = NULL;
        TRY(run_next(run, &event));
        if (!event)
            break;
        write_line(out, event);
    }
    return RCHAN_OK;
}

rchan_status write_page(FILE *out, struct run *run) {
    const char *page = (const char *)viewer_page;
    const char *place = strstr(page, PLACEHOLDER);
    fwrite(page, 1, place - page, out);
    rchan_status status = write_lines(out, run);
    write_line(out,
               json_pack("{so sb}", "processes", run_processes(run), "is_cut", run_has_more(run)));
    fputs(place + strlen(PLACEHOLDER), out);
    return status;
}
