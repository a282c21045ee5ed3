/* What processes say to each other. A message has one owner at a time, and holds its handles. */
#pragma once

#include "runtime/values/value.h"

enum { PROTOCOL_VERSION = 7, MASTER = 1, MAX_WORKERS = 1000, FIRST_GUEST = 1000001 };

/* A guest is an outside program that has connected. It is a member like any other, but no worker.
 */
static inline bool is_guest(int id) { return id >= FIRST_GUEST; }

/* A header has a message's fields, its text, and the table of each of its values. */
enum { MAX_HEADER_BYTES = 2 * VALUE_MAX_TABLE_BYTES };

struct object_id {
    int32_t owner, creator;
    uint64_t sequence; /* of the creator's; never 0 */
};

enum message_type {
    /* Membership. A card is what the driver needs to reach a process; the core only passes
     * it on. */
    MESSAGE_HELLO,  /* to the master; value: the sender's card */
    MESSAGE_JOINED, /* numbers: process; value: its card */
    MESSAGE_DEAD,   /* numbers: process, epoch, successor; code: it left; text: what happened */
    MESSAGE_LEAVE,

    /* Failure detection. A link makes the first two itself, from what it reads. */
    MESSAGE_HEARTBEAT,
    MESSAGE_JUNK,       /* text: why the sender can be read no further */
    MESSAGE_FAILURE_REPORT, /* to the master; numbers: process; code: enum charge; text: why */

    /* Reference counting, and its barrier. */
    MESSAGE_ADD,   /* object; numbers: the lender */
    MESSAGE_UNPIN, /* object; numbers: the borrower */
    MESSAGE_DEL,   /* object */
    MESSAGE_SYNC,  /* this and the next three; numbers: epoch */
    MESSAGE_SYNCED,
    MESSAGE_SETTLED,
    MESSAGE_PURGE, /* value, to a joiner: the guests that have departed */

    /* Requests. Each gets one MESSAGE_REPLY, unless its `request` is 0. */
    MESSAGE_CREATE,  /* object; text: its kind; the rest is the kind's */
    MESSAGE_OPERATE, /* object; code: an operation; the rest is the operation's */
    MESSAGE_CALL,    /* code: enum call_style; text: the function; value: its arguments;
                      * numbers: the credit that it spent */
    MESSAGE_SURVEY,  /* the reply's numbers are enum survey_figure */

    MESSAGE_CANCEL,    /* object; request: one to answer with RCHAN_TIMEOUT if it still waits */
    MESSAGE_REPLY,     /* request; code: a status; text: its sentence */
    MESSAGE_CREDIT,    /* numbers: the calls that have started, and their bytes */
    MESSAGE_PROBE,     /* numbers: a process that is stalled, the one that it waits for, a serial */
    MESSAGE_LOG_ERROR, /* to the master; text: what went wrong where no caller would hear of it */
    MESSAGE_LISTEN, /* a request of the master's, for the driver: to open a link to other hosts */
    MESSAGE_TYPE_COUNT,
};

enum charge { FAILURE_JUNK, FAILURE_SILENCE, FAILURE_UNREACHABLE };
enum call_style { CALL_DETACHED, CALL_REPLY, CALL_FUTURE, CALL_METHOD };
enum survey_figure { SURVEY_OWNED, SURVEY_ACTIVITY, SURVEY_BALANCE, SURVEY_BUSY, MESSAGE_NUMBERS };

struct message {
    enum message_type type;
    uint64_t request;
    int code;
    struct object_id object;
    int64_t numbers[MESSAGE_NUMBERS];
    const char *text;
    rchan_value **values;
    size_t value_count;

    /* These do not travel. */
    int from, to;
    int undo; /* of a request: the operation that gives back what a hollow reply had lent, or 0 */
    size_t dropped_bytes;   /* of its values, for which there was no memory: they cannot be read */
    rchan_value *value;    /* where `values` points if there is only one */
    struct object *target; /* of a call: its future, or the object whose method it runs */
    struct message *prev, *next;
};

/* Copies a draft: its plain text, and either its `values` or its one `value`. NULL on no memory. */
struct message *message_new(const struct message *draft);

/* Drops the text and the values, and makes room for `count` NULL ones. False when out of memory. */
bool message_reset(struct message *message, size_t count);

/* Whether its header is within the limit. */
bool message_fits(const struct message *message);
#define MESSAGE_TOO_LARGE "the names and handles in one message are past the limit of 1 GiB"

void message_free(struct message *message);
void message_free_all(struct message **list);

static inline void message_free_at(struct message **message) { message_free(*message); }
#define MESSAGE_AUTO __attribute__((cleanup(message_free_at)))
