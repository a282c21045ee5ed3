/* Programs that tests/cli watches from outside. The argument names the scene. */
#include <rchan/rchan.h>

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Each line is written in pieces, and the last has no end. */
static rchan_status chatter(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    for (int line = 0; line < 200; line++) {
        printf("line %d", line);
        fflush(stdout);
        printf(" of %d\n", rchan_myid());
    }
    fprintf(stderr, "grumble\n");
    printf("unfinished");
    return rchan_fail("out of words");
}

static rchan_status spin(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    static atomic_bool never;
    puts("busy");
    while (!never)
        continue;
    return RCHAN_OK;
}

int main(int argc, char **argv) {
    if (rchan_register("chatter", chatter, NULL) || rchan_register("spin", spin, NULL) ||
        rchan_init(argc, argv) || argc != 2 || rchan_addprocs(2, NULL))
        return 1;
    if (!strcmp(argv[1], "chatter"))
        return rchan_remote_do(2, "chatter") ||
               rchan_remotecall_fetch(NULL, 3, "chatter") != RCHAN_FAILED ||
               rchan_remotecall_fetch(NULL, 2, "nonesuch") != RCHAN_NOT_FOUND;
    return rchan_remote_do(2, "spin") || getchar() != EOF;
}
