/* Four protocol cores in one thread, joined by links that deliver only when they are told to. That
 * forces the races which real processes meet only by chance. */
#include "runtime/core/departed.h"
#include "runtime/core/future.h"
#include "runtime/core/members.h"
#include "runtime/core/objects.h"
#include "runtime/core/references.h"
#include "runtime/core/requests.h"
#include "runtime/links/frame.h"
#include "tests/support/harness.h"

#include <utlist.h>

enum { SENDER = 2, RECEIVER = 3, OWNER = 4, PLACES = 5 };

static struct core cores[PLACES];
static struct frame_writer links[PLACES][PLACES];
static bool stalled[PLACES][PLACES];
static struct message *calls[PLACES]; /* received, and not yet run */

static void drive(void *context, struct message *output, void **route) {
    (void)route;
    int id = ((struct core *)context)->id;
    for (struct message *next = NULL; output; output = next) {
        next = output->next;
        if (output->to != id)
            DL_APPEND(links[id][output->to].queue, output);
        else if (output->type == MESSAGE_CALL)
            DL_APPEND(calls[id], output);
        else
            message_free(output);
    }
}

#define LOCKED(id)                                                      \
    for (struct core *core = (core_lock(&cores[id]), &cores[id]); core; \
         core_send_and_unlock(core), core = NULL)

/* Delivers one message a byte at a time, because a stream may be cut anywhere. */
static void deliver_one(int from, int to) {
    struct frame_reader reader = {0};
    struct message *arrived = NULL;
    for (char byte = 0; !arrived;) {
        size_t size = 0;
        OK(frame_write(&links[from][to], NULL, &byte, 1, &size));
        OK(frame_read(&reader, NULL, &byte, size, &arrived));
    }
    arrived->from = from;
    LOCKED (to)
        core_receive(core, arrived);
}

static void run_until_quiet(void) {
    for (int link = 0; link < PLACES * PLACES; link++) {
        int from = link / PLACES;
        int to = link % PLACES;
        if (links[from][to].queue && !stalled[from][to]) {
            deliver_one(from, to);
            link = 0;
        }
    }
}

static void resume(int from, int to) {
    stalled[from][to] = false;
    run_until_quiet();
}

static void start_cores(void) {
    RCHAN_AUTO rchan_value *card = NULL;
    OK(rchan_pack(&card));
    for (int id = MASTER; id < PLACES; id++) {
        core_init(&cores[id], id, 0, drive, &cores[id]);
        LOCKED (MASTER)
            peer_get(core, id)->may_join = true;
        LOCKED (id)
            members_start(core, card, card);
    }
    run_until_quiet();
}

static void crash(int id) {
    for (int other = MASTER; other < PLACES; other++) {
        stalled[id][other] = stalled[other][id] = true;
        frame_writer_clear(&links[other][id]);
    }
    LOCKED (MASTER)
        members_declare_gone(core, id, false, "it crashed", 0);
    run_until_quiet();
}

static void write_reference(struct writer *writer, const void *reference) {
    write_handle(writer, reference);
}

static void pass_on(int from, int to, const struct reference *reference) {
    RCHAN_AUTO rchan_value *value = NULL;
    OK(value_build(&value, write_reference, reference));
    LOCKED (from)
        core_queue_copy(core, to, (struct message){MESSAGE_CALL, .value = value});
}

/* The sender calls the owner, passes the future to the receiver, and drops it. */
static struct object_id call_and_pass_on(void) {
    RCHAN_AUTO struct reference *future = NULL;
    LOCKED (SENDER) {
        future = reference_first(core, RCHAN_KIND_FUTURE, OWNER);
        core_queue_copy(core, OWNER,
                        (struct message){MESSAGE_CALL, .code = CALL_FUTURE, .object = future->id});
    }
    pass_on(SENDER, RECEIVER, future);
    return future->id;
}

/* Returns the holders as digits: 23 stands for processes 2 and 3, and 0 for a freed object. */
static int holders(struct object_id id) {
    const struct object *object = object_find(&cores[OWNER], id);
    int digits = 0;
    for (size_t i = 0; object && i < object->holder_count; i++)
        digits = 10 * digits + object->holders[i];
    return digits;
}

static void expect_freed_after(int last_holder, struct object_id id) {
    ck_assert_int_eq(holders(id), last_holder);
    struct message *kept = calls[last_holder];
    calls[last_holder] = NULL;
    message_free_all(&kept);
    run_until_quiet();
    ck_assert_int_eq(holders(id), 0);
}

TEST(a_pin_keeps_the_sender_a_holder_until_the_receiver_is_listed) {
    start_cores();
    stalled[RECEIVER][OWNER] = true;
    struct object_id id = call_and_pass_on();
    run_until_quiet();
    ck_assert_int_eq(holders(id), SENDER);
    resume(RECEIVER, OWNER);
    expect_freed_after(RECEIVER, id);
}

TEST(a_dead_sender_stays_a_holder_until_the_barrier) {
    start_cores();
    stalled[RECEIVER][OWNER] = true;
    struct object_id id = call_and_pass_on();
    run_until_quiet();
    crash(SENDER);
    ck_assert_int_eq(holders(id), SENDER);
    resume(RECEIVER, OWNER);
    expect_freed_after(RECEIVER, id);
}

TEST(a_second_death_starts_the_barrier_again) {
    start_cores();
    stalled[RECEIVER][OWNER] = stalled[MASTER][OWNER] = true;
    struct object_id id = call_and_pass_on();
    run_until_quiet();
    crash(SENDER);
    pass_on(RECEIVER, MASTER, calls[RECEIVER]->value->attachments[0]);
    run_until_quiet();
    crash(RECEIVER);
    resume(MASTER, OWNER);
    expect_freed_after(MASTER, id);
}

TEST(a_pin_for_a_dead_receiver_is_dropped) {
    start_cores();
    stalled[SENDER][RECEIVER] = true;
    struct object_id id = call_and_pass_on();
    run_until_quiet();
    ck_assert_int_eq(holders(id), SENDER);
    crash(RECEIVER);
    ck_assert_int_eq(holders(id), 0);
}

static void do_nothing(struct core *core, struct request *request) { (void)core, (void)request; }

TEST_EACH(a_wait_that_overtakes_its_future_ends_with_the_call_or_the_caller, dies, 2, _i) {
    static struct request wait = {.complete = do_nothing};
    start_cores();
    stalled[SENDER][OWNER] = true;
    struct object_id id = call_and_pass_on();
    run_until_quiet();
    LOCKED (RECEIVER)
        request_start(
            core, &wait,
            &(struct message){MESSAGE_OPERATE, .code = OPERATION_WAIT, .object = id, .to = OWNER});
    run_until_quiet();
    ck_assert(wait.id && objects_count(&cores[OWNER]) == 0);
    if (dies) {
        crash(SENDER);
        ck_assert(wait.status == RCHAN_DIED && holders(id) == 0);
        return;
    }
    resume(SENDER, OWNER);
    LOCKED (OWNER)
        call_finish(core, calls[OWNER], RCHAN_FAILED, NULL, text_copy("no luck"));
    run_until_quiet();
    ck_assert_str_eq(wait.reply->text, "no luck");
    expect_freed_after(RECEIVER, id);
}

static const char *exit_reason_on(int observer, int id) {
    const char *reason = NULL;
    LOCKED (observer) {
        ck_assert(peer_is_gone(core, id));
        reason = peer_find(core, id)->exit_reason;
    }
    return reason;
}

TEST(only_the_newest_exit_reasons_are_kept_and_a_new_member_is_told_them) {
    enum { FIRST = 10, LAST = FIRST + MAX_EXIT_RECORDS + 20, JOINER = OWNER };
    RCHAN_AUTO rchan_value *endpoint = NULL;
    OK(rchan_pack(&endpoint));
    for (int id = MASTER; id < PLACES; id++)
        core_init(&cores[id], id, 0, drive, &cores[id]);
    LOCKED (MASTER) {
        members_start(core, endpoint, endpoint);
        peer_get(core, JOINER)->may_join = true;
    }
    for (int id = FIRST; id <= LAST; id++) {
        RCHAN_AUTO const char *reason = text_format("worker %d crashed", id);
        LOCKED (MASTER)
            members_declare_gone(core, id, false, reason, id == LAST ? SENDER : 0);
    }
    LOCKED (JOINER)
        members_start(core, endpoint, endpoint);
    run_until_quiet();

    for (int observer = MASTER; observer <= JOINER; observer += JOINER - MASTER) {
        ck_assert_uint_eq(table_count(&cores[observer].peers), 3); /* with the replacement */
        ck_assert_str_eq(exit_reason_on(observer, LAST), "worker 1030 crashed");
        ck_assert_str_eq(exit_reason_on(observer, FIRST + 21), "worker 31 crashed");
        ck_assert(strstr(exit_reason_on(observer, FIRST + 20), "last 1000 exit reasons"));
        LOCKED (observer) {
            ck_assert(!peer_find(core, FIRST - 1) && !peer_find(core, LAST + 1));
            ck_assert_int_eq(peer_find(core, LAST)->replacement, SENDER);
            ck_assert(peer_takes_work(peer_find(core, SENDER)));
        }
    }
}
