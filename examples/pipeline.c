/* Three stages on three workers: count, square and sum. The channels between them are small, so no
 * stage runs far ahead of the next. Both channels are bound to the middle stage's call: rchan
 * closes them with an error if that call fails or its worker dies, so the first and last stages
 * both hear of it.
 *
 * The pipeline runs three times: with no fault, with a failure and with a death. */
#include "example.h"

#include <signal.h>
#include <string.h>

enum { NUMBERS = 100, CAPACITY = 4, UNLUCKY = 13 };
enum fault { NONE, FAILURE, DEATH };

static rchan_status count(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *out = NULL;
    TRY(rchan_unpack(args, &out));
    for (int n = 1; n <= NUMBERS; n++)
        if (rchan_put(out, n))
            return rchan_fail("stopped at %d: %s", n, rchan_error());
    return rchan_close(out, NULL);
}

static rchan_status square_one(rchan_channel *in, rchan_channel *out, enum fault fault) {
    int n = 0;
    TRY(rchan_take(in, &n));
    if (n == UNLUCKY && fault == DEATH)
        raise(SIGKILL);
    if (n == UNLUCKY && fault == FAILURE)
        return rchan_fail("%d is unlucky", n);
    return rchan_put(out, n * n);
}

static rchan_status square(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *in = NULL;
    RCHAN_AUTO rchan_channel *out = NULL;
    int fault = NONE;
    rchan_status status = rchan_unpack(args, &in, &out, &fault);
    while (status == RCHAN_OK)
        status = square_one(in, out, fault);
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

static rchan_status sum(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_channel *in = NULL;
    int total = 0;
    rchan_status status = rchan_unpack(args, &in);
    while (status == RCHAN_OK) {
        int n = 0;
        status = rchan_take(in, &n);
        if (status == RCHAN_OK)
            total += n;
    }
    return status == RCHAN_CLOSED ? rchan_pack(result, total) : status;
}

static void expect_failure(rchan_future *stage, const char *cause) {
    expect(rchan_wait(stage, RCHAN_FOREVER) == RCHAN_FAILED && strstr(rchan_error(), cause));
    printf("  %s\n", rchan_error());
}

static void run(enum fault fault, const char *cause) {
    RCHAN_AUTO rchan_channel *numbers = NULL;
    RCHAN_AUTO rchan_channel *squares = NULL;
    RCHAN_AUTO rchan_future *first = NULL;
    RCHAN_AUTO rchan_future *middle = NULL;
    RCHAN_AUTO rchan_future *last = NULL;
    check(rchan_channel_new(&numbers, rchan_myid(), CAPACITY, "int"));
    check(rchan_channel_new(&squares, rchan_myid(), CAPACITY, "int"));
    check(rchan_remotecall(&first, 2, "count", numbers));
    check(rchan_remotecall(&last, 4, "sum", squares));
    check(rchan_remotecall(&middle, 3, "square", numbers, squares, (int)fault));
    check(rchan_bind(numbers, (rchan_future *[]){first, middle}, 2));
    check(rchan_bind(squares, &middle, 1));

    int total = 0;
    if (fault == NONE) {
        check(rchan_fetch(last, &total));
        printf("the sum of the squares up to %d is %d\n", NUMBERS, total);
        expect(total == NUMBERS * (NUMBERS + 1) * (2 * NUMBERS + 1) / 6);
        return;
    }
    printf("with a %s in the middle:\n", fault == DEATH ? "death" : "failure");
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
