/* A master that tests/cli starts with `rchan run`, and gives commands on stdin. It answers each
 * with one line. */
#include "examples/example.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

enum { BURST = 2000, LARGE_EVERY = 200 };

static char **words;

static rchan_status describe(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)context;
    RCHAN_AUTO rchan_value *list = NULL;
    rchan_item items[16];
    rchan_process_info own;
    cpu_set_t cpus;
    char folder[4096];
    size_t count = 0;
    for (; count < 16 && words[count]; count++)
        items[count] = RCHAN_ITEM(words[count]);
    TRY(rchan_list_new(&list, items, count));
    TRY(rchan_process_describe(rchan_myid(), &own));
    expect(!sched_getaffinity(0, sizeof cpus, &cpus));
    const char *gpus = getenv("CUDA_VISIBLE_DEVICES");
    puts("described");
    return rchan_pack(result, own.host, own.rank, CPU_COUNT(&cpus), sched_getcpu(),
                      gpus ? gpus : "", getcwd(folder, sizeof folder), list);
}

/* Fails unless the number is the next one in sequence. */
static rchan_status count(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    static int next;
    int number = 0;
    TRY(rchan_value_at(args, 0, &number));
    return number == next++ % BURST ? RCHAN_OK : rchan_fail("%d is out of turn", number);
}

static rchan_status burst(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    int to = 0;
    TRY(rchan_unpack(args, &to));
    for (int i = 0; i < BURST - 1; i++) {
        RCHAN_AUTO rchan_array *ballast = NULL;
        TRY(rchan_array_new(&ballast, "uint8", 1, &(int64_t){i % LARGE_EVERY ? 1 : 1500000}));
        TRY(rchan_remote_do(to, "count", i, ballast));
    }
    return rchan_remotecall_fetch(result, to, "count", BURST - 1, 0);
}

static rchan_status crash(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    _exit(9);
}

/* Runs one command: "workers", or "add" and a count, or a function's name with a process and
 * perhaps a number. */
static rchan_status obey(rchan_value **out, char *line) {
    const char *function = strsep(&line, " \n");
    if (!strcmp(function, "workers"))
        return rchan_pack(out, rchan_procs(NULL, 0) - 1);
    int id = (int)strtol(line, &line, 10);
    if (!strcmp(function, "add")) {
        TRY(rchan_addprocs(id, NULL));
        return rchan_pack(out, rchan_procs(NULL, 0) - 1);
    }
    return rchan_remotecall_fetch(out, id, function, strtol(line, NULL, 10));
}

int main(int argc, char **argv) {
    words = argv + 1;
    check(rchan_register("describe", describe, NULL));
    check(rchan_register("count", count, NULL));
    check(rchan_register("burst", burst, NULL));
    check(rchan_register("crash", crash, NULL));
    check(rchan_init(argc, argv));
    for (char line[256]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        RCHAN_AUTO rchan_value *answer = NULL;
        RCHAN_AUTO const char *json = NULL;
        if (obey(&answer, line))
            check(rchan_pack(&answer, rchan_error()));
        check(rchan_value_json(answer, &json));
        printf("%s\n", json);
    }
}
