/* Three stages on three workers: count, square and sum. The channels between them are small, so no
 * stage runs far ahead of the next. Each is bound to the call that feeds it, and the first to the
 * middle stage as well, so a failure or a death there reaches both ends. */
#include "example.h"

#include <signal.h>
#include <string.h>

enum { NUMBERS = 100, CAPACITY = 4, UNLUCKY = 13 };
enum mishap { NONE, FAILURE, DEATH };

static rchan_status count(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *out = NULL;
    TRY(rchan_unpack(args, &out));
    for (int n = 1; n <= NUMBERS; n++)
        if (rchan_put(out, n))
            return rchan_fail("stopped at %d: %s", n, rchan_error());
    return rchan_close(out, NULL);
}

static rchan_status square(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *in = NULL;
    RCHAN_AUTO rchan_channel *out = NULL;
    int mishap = NONE;
    rchan_status status = rchan_unpack(args, &in, &out, &mishap);
    for (int n = 0; !status && !(status = rchan_take(in, &n));) {
        if (n == UNLUCKY && mishap == DEATH)
            raise(SIGKILL);
        status = n == UNLUCKY && mishap == FAILURE ? rchan_fail("%d is unlucky", n)
                                                   : rchan_put(out, n * n);
    }
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

static rchan_status sum(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_channel *in = NULL;
    int total = 0;
    rchan_status status = rchan_unpack(args, &in);
    for (int n = 0; !status && !(status = rchan_take(in, &n));)
        total += n;
    return status == RCHAN_CLOSED ? rchan_pack(result, total) : status;
}

static void expect_failure(rchan_future *end, const char *cause) {
    expect(rchan_wait(end, RCHAN_FOREVER) == RCHAN_FAILED && strstr(rchan_error(), cause));
    printf("  %s\n", rchan_error());
}

static void run(enum mishap mishap, const char *cause) {
    RCHAN_AUTO rchan_channel *numbers = NULL;
    RCHAN_AUTO rchan_channel *squares = NULL;
    RCHAN_AUTO rchan_future *first = NULL;
    RCHAN_AUTO rchan_future *middle = NULL;
    RCHAN_AUTO rchan_future *last = NULL;
    check(rchan_channel_new(&numbers, rchan_myid(), CAPACITY, "int"));
    check(rchan_channel_new(&squares, rchan_myid(), CAPACITY, "int"));
    check(rchan_remotecall(&first, 2, "count", numbers));
    check(rchan_remotecall(&last, 4, "sum", squares));
    check(rchan_remotecall(&middle, 3, "square", numbers, squares, (int)mishap));
    check(rchan_bind(numbers, (rchan_future *[]){first, middle}, 2));
    check(rchan_bind(squares, &middle, 1));

    int total = 0;
    if (mishap == NONE) {
        check(rchan_fetch(last, &total));
        printf("the sum of the squares up to %d is %d\n", NUMBERS, total);
        expect(total == NUMBERS * (NUMBERS + 1) * (2 * NUMBERS + 1) / 6);
        return;
    }
    printf("with a %s in the middle:\n", mishap == DEATH ? "death" : "failure");
    expect_failure(first, cause);
    expect_failure(last, cause);
}

int main(int argc, char **argv) {
    check(rchan_register("count", count, NULL));
    check(rchan_register("square", square, NULL));
    check(rchan_register("sum", sum, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(3, NULL));
    run(NONE, NULL);
    run(FAILURE, "13 is unlucky");
    run(DEATH, "killed by signal 9");
}
