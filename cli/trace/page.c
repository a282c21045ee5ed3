#include "cli/trace/writers.h"

/* The files of viewer/ as one page, which cmake/viewer.cmake makes. */
extern const unsigned char viewer_page[];

#define PLACEHOLDER "@EVENTS@"

/* In JSON a < can only be within a string. Without one, no text can end the page's element. */
static int write_html_safe(const char *bytes, size_t size, void *out) {
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(bytes[i], out);
    return 0;
}

static void write_line(FILE *out, json_t *taken) {
    json_dump_callback(taken, write_html_safe, out, JSON_COMPACT);
    fputc('\n', out);
    json_decref(taken);
}

rchan_status write_lines(FILE *out, struct run *run) {
    rchan_status status = RCHAN_OK;
    for (json_t *event = NULL; !ferror(out) && !(status = run_next(run, &event)) && event;)
        write_line(out, event);
    return status;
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
