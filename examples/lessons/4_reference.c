/* Lesson 4: the life of a reference. The master passes a future that worker 2 owns to worker 3.
 * Worker 2 frees the future once the master has released it and worker 3 has fetched it. */
#include "../example.h"

enum { OWNER = 2, RECEIVER = 3, TIMEOUT_MS = 10000 };

static rchan_future *kept; /* The receiver's handle, which outlives the call that brings it. */

static rchan_status keep(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    return rchan_unpack(args, &kept);
}

static rchan_status fetch_kept(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)context;
    int number = 0;
    TRY(rchan_fetch(kept, &number));
    return rchan_pack(result, number);
}

/* Prints how many objects the owner stores, and the holders of `future` unless that is NULL. */
static void show(const char *moment, const rchan_future *future) {
    size_t stored = 0;
    check(rchan_gc_settle(TIMEOUT_MS)); /* This waits until every counting message has arrived. */
    check(rchan_gc_owned(OWNER, &stored));
    printf("%s: the owner stores %zu object%s", moment, stored, stored == 1 ? "" : "s");

    int holders[3];
    size_t count = 0;
    if (future)
        check(rchan_gc_holders(future, holders, 3, &count));
    for (size_t i = 0; i < count; i++)
        printf("%s process %d", i ? " and" : ", held by", holders[i]);
    printf("\n");
}

int main(int argc, char **argv) {
    check(rchan_register("keep", keep, NULL));
    check(rchan_register("fetch_kept", fetch_kept, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));

    rchan_future *future = NULL;
    check(rchan_future_new(&future, OWNER));
    check(rchan_set_label(future, "answer"));
    check(rchan_put(future, 42));
    show("made", future);

    check(rchan_remotecall_wait(NULL, RECEIVER, "keep", future));
    show("passed on", future);

    rchan_release(future);
    show("released by process 1", NULL);

    int number = 0;
    check(rchan_remotecall_fetch(&number, RECEIVER, "fetch_kept"));
    show("fetched by process 3", NULL);

    check(rchan_remotecall_fetch(&number, RECEIVER, "fetch_kept"));
    printf("process 3 still has its copy of the value: %d\n", number);
}
