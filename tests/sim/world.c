#include "tests/sim/world.h"

#include "runtime/driver/trace.h"

#include <inttypes.h>
#include <stdarg.h>

struct world world;
struct totals totals;

void trace(const char *format, ...) {
    if (!world.traced)
        return;
    va_list arguments;
    va_start(arguments, format);
    printf("%6" PRId64 " ms  ", world.now_ms);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

void fail_run(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("seed %" PRIu64 ", at %" PRId64 " ms: ", world.seed, world.now_ms);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\nTo replay it, give that seed alone.\n");
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}

const char *trace_folder_wanted(void) {
    static struct trace_folder folder;
    REQUIRE(!trace_choose_folder(&folder), "%s", rchan_error());
    return folder.path[0] ? folder.path : NULL;
}
