/* The messages that processes send each other.
 *
 * One piece of code owns a message at a time, and the message holds a count on its text and on each
 * of its values. To add a type of message:
 *
 * 1. Add it to `enum message_type`, just before MESSAGE_TYPE_COUNT. If it has integer fields, add a
 *    struct of at most four to the union in `struct message`. Anything larger travels as a value.
 * 2. Give it a name and a handler in the table in core.c. A request needs a `take` handler, which
 *    answers with reply_value as on_survey does. If the driver must act on it, the handler is
 *    core_queue_for_driver, and the message needs a branch in `act_on` in driver/driver.c. That
 *    runs without the core's lock, and reaches higher layers through `driver_callbacks`.
 * 3. If only some processes may send or receive it, say so in `is_valid` in failure_detector.c.
 * 4. Raise PROTOCOL_VERSION, so that processes of different builds refuse to join each other.
 * 5. Describe it in docs/design.md. In cli/trace/viewer, list it in PURPOSES in words.js and in
 *    TOPICS in model.js. To show its fields in traces, add them to describe_fields in
 *    core/describe.c.
 *
 * Send it with core_queue_copy or, if it wants a reply, with request_to_process. The links carry
 * every type alike, so they need no change. */
#pragma once

#include "runtime/values/value.h"

enum { PROTOCOL_VERSION = 12, MAX_WORKERS = 1000 };

/* An id tells what kind of process has it. */
enum { MASTER = 1, FIRST_PRIVATE = 500001, FIRST_GUEST = 1000001 };

/* A guest is a process that joins a running cluster by itself, such as `rchan put`. */
static inline bool is_guest(int id) { return id >= FIRST_GUEST; }

static inline bool is_worker(int id) { return id != MASTER && !is_guest(id); }

/* A private worker gets work only when a call or a pool names its id, as a guest does. The master
 * and all other workers are public. */
static inline bool is_private(int id) { return id >= FIRST_PRIVATE && !is_guest(id); }
static inline bool is_public(int id) { return id < FIRST_PRIVATE; }

/* The limit on a frame's header, which has a message's fields, its text and its values' handles. */
enum { MAX_HEADER_BYTES = 2 * VALUE_MAX_TABLE_BYTES };

/* Names an object in the whole cluster. The creator chooses the id without asking the owner. */
struct object_id {
    int32_t owner, creator;
    uint64_t sequence; /* counts the objects that the creator has made, from 1 */
};

/* Each comment names the members of `struct message` that the type uses. */
enum message_type {
    /* Membership: see members.c. */
    MESSAGE_HELLO,  /* asks the master to admit the sender; `value` is the sender's endpoint */
    MESSAGE_JOINED, /* `joined`; `value` is that process's endpoint */
    MESSAGE_DEAD,   /* `dead`; `code` is 1 if it left on request; `text` is its exit reason */
    MESSAGE_LEAVE,  /* the master asks the receiver to exit */

    /* Failure detection: see failure_detector.c. A link also makes the first two by itself. */
    MESSAGE_HEARTBEAT,
    MESSAGE_JUNK, /* the link has given the sender up: `code` is a status, `text` is why */
    MESSAGE_FAILURE_REPORT, /* to the master: `failed`; `code` is an enum failure; `text` is why */

    /* Reference counting: see references.c. */
    MESSAGE_ADD,   /* `object`, `add`: the sender has become a holder */
    MESSAGE_UNPIN, /* `object`, `unpin`: the owner has listed the borrower as a holder */
    MESSAGE_DEL,   /* `object`: the sender is no longer a holder */

    /* The barrier after a death: see barrier.c. All four use `barrier`. */
    MESSAGE_SYNC,
    MESSAGE_SYNCED,
    MESSAGE_SETTLED,
    MESSAGE_PURGE, /* when sent to a new member, `value` lists those that have departed */

    /* Requests. Each gets one MESSAGE_REPLY, unless its `request` is 0. */
    MESSAGE_CREATE,  /* `object`; `text` names its kind, which defines the fields and values */
    MESSAGE_OPERATE, /* `object`; `code` is an operation, which defines the fields and values */
    MESSAGE_CALL,    /* `call`; `code` is an enum call_style; `text` names the function, and
                      * `value` is its arguments */
    MESSAGE_SURVEY,  /* asks for the state of reference counting; the reply uses `survey` */

    MESSAGE_CANCEL, /* `object`, `request`: answer that request with RCHAN_TIMEOUT if it waits */
    MESSAGE_REPLY,  /* `request`; `code` is a status, and on failure `text` is the error message */

    /* Flow control: see credit.h. */
    MESSAGE_CREDIT, /* `credit` */
    MESSAGE_PROBE,  /* `probe` */

    MESSAGE_LOG_ERROR, /* to the master: `text` is a failure that no caller is waiting to hear of */
    MESSAGE_LISTEN,    /* the master's request to open a link to other hosts; `value` says how */
    MESSAGE_TYPE_COUNT,
};

enum failure { FAILURE_JUNK, FAILURE_SILENCE, FAILURE_UNREACHABLE };

/* Where a call's result goes: nowhere, into the reply, or into a future that the callee makes.
 * CALL_METHOD calls a method of `object`, and its result goes into the reply. */
enum call_style { CALL_DETACHED, CALL_REPLY, CALL_FUTURE, CALL_METHOD };

/* A message's integer fields as the wire carries them, whatever they mean. */
enum { MESSAGE_WORDS = 4 };
struct raw_fields {
    int64_t words[MESSAGE_WORDS];
};

struct credit {
    uint64_t calls, bytes;
};

struct survey {
    int64_t owned;    /* how many objects the process owns */
    int64_t activity; /* grows with each ADD, UNPIN, DEL and death that the process handles */
    int64_t balance;  /* the ADDs, UNPINs and DELs that it has sent, less those it has received */
    int64_t is_busy;  /* it has a pin, an unfinished barrier or a destructor still to run */
};

struct message {
    enum message_type type;
    uint64_t request; /* the number that pairs a request with its reply, or 0 */
    int code;
    struct object_id object;

    /* The integer fields. A kind of object lays the fields of its own operations over `raw`. */
    // clang-format off
    union {
        struct raw_fields raw;
        struct { int64_t process; } joined, failed;
        struct { int64_t process, epoch, replacement; } dead;
        struct { int64_t lender; } add;
        struct { int64_t borrower; } unpin;
        struct { int64_t epoch; } barrier;
        struct { int64_t credit_bytes; } call;
        struct survey survey;
        struct credit credit;
        struct probe { int64_t origin, callee, serial; } probe;

        /* The common operations of objects.h. A put's request sets only the last two fields, and
         * only if it is pipelined: see pipeline.h. The reply sets the first two. */
        struct { int64_t stored, window, pipeline, first; } put;
        struct { int64_t status; } outcome;
        struct { int64_t is_ready; } readiness;
    };
    // clang-format on

    const char *text; /* reference-counted text, or NULL */
    rchan_value **values;
    size_t value_count;

    /* The rest is not sent. */
    int from, to;
    int undo; /* in a request: the operation that gives back a reply whose payload was dropped */
    size_t dropped_bytes;  /* not 0 if the receiver had no memory for the values' contents */
    rchan_value *value;    /* the only value, if there is just one; `values` then points here */
    struct object *target; /* in a call: its future, or the object whose method it runs */
    struct message *prev, *next;
};

_Static_assert(offsetof(struct message, text) ==
                   offsetof(struct message, raw) + sizeof(struct raw_fields),
               "only the fields within `raw` are sent");

/* Returns a zeroed message with room for `count` values, all NULL, or NULL when out of memory. */
struct message *message_allocate(size_t count);

/* Makes a message on the heap from one that the caller has filled in, often on the stack. That one
 * has a plain C string as its `text`, and either `values` or `value`. Returns NULL when out of
 * memory. */
struct message *message_new(const struct message *original);

/* Drops the text and the values, and makes room for `count` values, all NULL. Returns false when
 * out of memory, which cannot happen for a count of 0 or 1. */
bool message_reset(struct message *message, size_t count);

/* Returns an upper bound on the size of the message's header, which links/header.h describes. */
size_t message_header_bound(const struct message *message);

static inline bool message_fits(const struct message *message) {
    return message_header_bound(message) <= MAX_HEADER_BYTES;
}
#define MESSAGE_TOO_LARGE "the names and handles in one message are past the limit of 1 GiB"

/* Frees a message, which may be NULL. message_free_all frees and empties a list of them. */
void message_free(struct message *message);
void message_free_all(struct message **list);

/* Frees the message in a variable when that goes out of scope. */
static inline void message_free_at(struct message **message) { message_free(*message); }
#define MESSAGE_AUTO __attribute__((cleanup(message_free_at)))
