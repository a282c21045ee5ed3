/* A model of cache coherence by directory, run by four processes. The protocol is in cache.c and
 * home.c, and docs/memory.md explains the output.
 *
 * Usage: directory              Shows each kind of access, and then a sequence of eight.
 *        directory R0 W2 ...    Runs your own sequence: node 0 reads, node 2 writes, and so on. */
#include "../example.h"
#include "machine.h"

#include <ctype.h>
#include <string.h>

enum { MOST_NODES = 64, BLOCK_BITS = 64 * 8 };

typedef struct totals {
    int messages, misses, latency_ns;
} totals;

static const char *const usual_trace[] = {"R0", "R3", "R2", "W2", "R0", "W3", "R3", "W1", NULL};

static const struct {
    const char *name;
    const char *before[NODES]; /* The accesses that set the case up, ending with NULL. */
    const char *access;
} cases[] = {
    {"a clean read", {NULL}, "R0"},
    {"an unshared write", {NULL}, "W0"},
    {"a read of a modified block", {"W2"}, "R0"},
    {"a write that invalidates 1 copy", {"R2"}, "W0"},
    {"a write that invalidates 2 copies", {"R2", "R3"}, "W0"},
    {"a write that invalidates 3 copies", {"R1", "R2", "R3"}, "W0"},
    {"a write to a block modified elsewhere", {"W2"}, "W0"},
    {"a read hit", {"R0"}, "R0"},
    {"a write hit", {"W0"}, "W0"},
};

/* Parses an access such as "R0" or "w3", and exits if the word is not one. */
static message access_from(const char *word) {
    int letter = toupper((unsigned char)word[0]);
    if ((letter != 'R' && letter != 'W') || !isdigit((unsigned char)word[1]) ||
        word[1 + strspn(word + 1, "0123456789")])
        check(rchan_fail("'%s' is not an access; give each as R or W and a node: R0 W2 R1", word));
    long node = strtol(word + 1, NULL, 10);
    if (node >= NODES)
        check(rchan_fail("'%s': there is no such node; they are 0 to %d", word, NODES - 1));
    return (message){.kind = letter == 'R' ? READ : WRITE, .node = (int)node};
}

static outcome run_access(machine *nodes, const char *word) {
    message access = access_from(word);
    return machine_access(nodes, access.kind, access.node);
}

static void show_cases(machine *nodes) {
    printf("\n  %-37s  messages   ns  as the last of\n", "Each case");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        machine_reset(nodes);
        for (const char *const *word = cases[i].before; *word; word++)
            run_access(nodes, *word);
        outcome result = run_access(nodes, cases[i].access);
        printf("  %-37s  %8d  %3d  ", cases[i].name, result.message_count, result.latency_ns);
        for (const char *const *word = cases[i].before; *word; word++)
            printf("%s ", *word);
        printf("%s\n", cases[i].access);
    }
}

static void show_directory(const machine *nodes) {
    const char *separator = nodes->directory == MODIFIED ? "modified at node " : "shared by ";
    for (int node = 0; node < NODES; node++)
        if (nodes->holders & 1U << node) {
            printf("%s%d", separator, node);
            separator = ", ";
        }
}

static void show_step(const machine *nodes, const char *word, const outcome *result) {
    printf("  %s: %d messages, %d ns; caches", word, result->message_count, result->latency_ns);
    for (int node = 0; node < NODES; node++)
        printf(" %c", nodes->caches[node]);
    printf("; ");
    show_directory(nodes);
    printf("\n");
    for (int i = 0; i < result->message_count; i++) {
        message item = result->messages[i];
        printf("      %3d to %3d ns  cache %d %s home  %s\n", item.arrival_ns - MESSAGE_NS,
               item.arrival_ns, item.node, is_from_directory(item.kind) ? "<-" : "->",
               message_name(item.kind));
    }
}

static totals show_trace(machine *nodes, const char *const *words) {
    totals sum = {0};
    machine_reset(nodes);
    printf("\nThe trace, from empty caches:\n");
    for (; *words; words++) {
        outcome result = run_access(nodes, *words);
        show_step(nodes, *words, &result);
        sum.messages += result.message_count;
        sum.misses += result.message_count > 0;
        sum.latency_ns += result.latency_ns;
    }
    printf("In all %d messages and %d ns, and the block ends ", sum.messages, sum.latency_ns);
    show_directory(nodes);
    printf(".\n");
    return sum;
}

static void show_snooping(totals trace) {
    printf(
        "\nThe same trace on more nodes, of which the rest never use the block. With snooping, a\n"
        "miss goes to every other node and gets one reply; nothing is acknowledged. A directory\n"
        "keeps a bit for each node, and one for modified, with each block of %d bytes.\n",
        BLOCK_BITS / 8);
    printf("  nodes  snooping messages  directory messages  directory's extra memory\n");
    for (int count = NODES; count <= MOST_NODES; count *= 2) {
        int requests = count - 1;
        printf("  %5d  %17d  %18d  %23.1f%%\n", count, trace.misses * (requests + 1),
               trace.messages, 100.0 * (count + 1) / BLOCK_BITS);
    }
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) /* This refuses a bad argument before any worker starts. */
        access_from(argv[i]);
    check(rchan_register("cache", run_cache, NULL));
    check(rchan_register("directory", run_directory, NULL));
    check(rchan_init(argc, argv));

    machine nodes = {0};
    machine_start(&nodes);
    printf(
        "%d nodes, and one block whose home is node %d. A message takes %d ns, even between the\n"
        "home and its own cache, and a memory access %d ns.\n",
        NODES, HOME, MESSAGE_NS, MEMORY_NS);
    if (argc == 1)
        show_cases(&nodes);
    show_snooping(show_trace(&nodes, argc == 1 ? usual_trace : (const char *const *)argv + 1));
    machine_stop(&nodes);
}
