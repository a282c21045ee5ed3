/* Lesson 1: a remote call, and the future that stands for its result. */
#include "../example.h"

/* Runs on the worker. Every function that can be called remotely has this signature. */
static rchan_status square(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    int n = 0;
    TRY(rchan_unpack(args, &n));
    return rchan_pack(result, n * n);
}

int main(int argc, char **argv) {
    check(rchan_register("square", square, NULL));
    check(rchan_init(argc, argv));  /* A worker serves calls in here, and never returns. */
    check(rchan_addprocs(1, NULL)); /* This starts one worker, which is process 2. */

    int answer = 0;
    RCHAN_AUTO rchan_future *future = NULL;
    check(rchan_remotecall(&future, 2, "square", 7));
    printf("the call is on its way, and its result will be on process %d\n", rchan_owner(future));
    check(rchan_fetch(future, &answer));
    printf("the future gives %d\n", answer);

    check(rchan_remotecall_fetch(&answer, 2, "square", 8));
    printf("with no future: %d\n", answer);
}
