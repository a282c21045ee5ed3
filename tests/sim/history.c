/* The checker. It does not look inside a channel or a future. It sees only the outcomes of
 * requests, and which objects and references exist. It fails the run if an object is freed while it
 * is held, or if an item is lost, duplicated or taken out of order. It also fails the run unless
 * the pipelined items that are stored are a prefix, whose length their putter is told, and unless
 * a lease's puts are all stored if it is finished, and none is stored otherwise. A taker must not
 * get back a job that it failed while another could try it. */
#include "channels/takers.h"
#include "tests/sim/world.h"

static int serial_of(const struct item *item) { return (int)(item - world.items); }

static bool owner_lives(const struct record *record) {
    return is_living(&world.nodes[record->id.owner]);
}

#define NAME(record) (record)->id.owner, (record)->id.creator, (int)(record)->id.sequence

struct record *record_of(const struct reference *reference) {
    struct record *record = world.records;
    while (memcmp(&record->id, &reference->id, sizeof record->id) != 0)
        record++;
    return record;
}

struct item *item_of(const rchan_value *value) {
    int serial = 0;
    REQUIRE(!rchan_value_at(value, 0, &serial) && serial > 0 && serial <= world.last_serial,
            "a value is one that nobody sent");
    return &world.items[serial];
}

/* Lifetimes. */

static void check_not_held(const struct record *record, const struct node *node) {
    REQUIRE(!is_living(node) || !table_find(&node->core.uses, &record->id, sizeof record->id),
            "object %d.%d.%d is freed while held by %d", NAME(record), node->id);
}

void history_check_lifetimes(const struct node *node) {
    EACH_RECORD (record) {
        if (!owner_lives(record))
            continue;
        if (record->freed)
            check_not_held(record, node);
        if (record->id.owner != node->id)
            continue;
        bool exists = object_find_created((struct core *)&node->core, record->id);
        REQUIRE(!exists || !record->freed, "object %d.%d.%d is made again", NAME(record));
        if (record->existed && !exists && !record->freed) {
            record->freed = true;
            totals.frees++;
            EACH_NODE (other)
                check_not_held(record, other);
        }
        record->existed |= exists;
    }
}

/* Items. */

static void mark_stored(struct item *item) {
    REQUIRE(item->state != REFUSED, "item %d is stored, though its put failed", serial_of(item));
    item->state = STORED;
}

static void mark_refused(struct item *item) {
    REQUIRE(item->state != STORED, "item %d is stored, though its put failed", serial_of(item));
    item->state = REFUSED;
}

/* Records that a request has finished its lease. Its answer shows that, and so does the sight of
 * any one of its items. */
static void note_finished(const struct operation *finish) {
    if (finish->count && finish->items->state == STORED)
        return;
    for (int i = 0; i < finish->count; i++)
        mark_stored(&finish->items[i]);
    for (int i = 0; i < finish->lease.count; i++) {
        struct item *job = finish->lease.jobs[i];
        REQUIRE(!job->finishes && !job->taker, "job %d is finished twice", serial_of(job));
        job->finishes++;
    }
    totals.replies += finish->code == QUEUE_REPLY;
    totals.lease_puts += finish->count - (finish->code == QUEUE_REPLY);
}

/* Records that an item has been seen in an object, or that its put has succeeded. */
static void note_stored(struct item *item, const struct record *in) {
    REQUIRE(item->in == in, "item %d comes out of another object", serial_of(item));
    if (item->finish)
        note_finished(item->finish);
    mark_stored(item);
    for (struct item *it = item->previous; it && it->state != STORED; it = it->previous) {
        REQUIRE(it->state != REFUSED, "item %d is stored, though %d before it was refused",
                serial_of(item), serial_of(it));
        it->state = STORED;
    }
}

static void note_future(struct record *future, struct item *item) {
    note_stored(item, future);
    REQUIRE(!future->value || future->value == item, "future %d.%d.%d has two values",
            NAME(future));
    future->value = item;
}

static void note_put(const struct operation *put) {
    const struct request *request = &put->request;
    struct record *in = put->record;
    if (request->status && (put->node->core.halted || !owner_lives(in)))
        return; /* a death hid the outcome, so the items may or may not have been stored */
    int stored = request->status ? 0 : in->kind == FUTURE ? 1 : (int)request->reply->put.stored;
    REQUIRE(!stored || !put->was_closed, "a closed channel takes item %d", serial_of(put->items));
    for (struct item *item = put->items; item < put->items + put->count; item++) {
        if (item >= put->items + stored)
            mark_refused(item);
        else if (in->kind == FUTURE)
            note_future(in, item);
        else
            note_stored(item, in);
    }
}

void history_note_stream(const struct node *node, const struct stream *stream) {
    const struct pipeline *pipeline = stream->pipeline;
    rchan_status refusal = pipeline->refusal;
    int64_t stored = pipeline->stored - stream->stored_before;
    bool is_exact = !refusal || (!node->core.halted && owner_lives(stream->in));
    REQUIRE(stored >= 0 && (refusal ? stored < stream->count : stored == stream->count),
            "%d is told that %d of its %d items are stored", node->id, (int)stored, stream->count);
    REQUIRE(!refusal || !pipeline->error || !strstr(pipeline->error, "an earlier"),
            "%d is not told why its first refused item was refused", node->id);
    totals.pipelined += stored;
    totals.refusals += refusal != RCHAN_OK;
    int index = stream->count - 1;
    for (struct item *item = stream->last; item; item = item->previous, index--) {
        REQUIRE(index != stored || refusal != RCHAN_TYPE || item->has_wrong_type || !is_exact,
                "item %d is refused for the type of another", serial_of(item));
        if (index < stored)
            note_stored(item, stream->in);
        else if (is_exact)
            mark_refused(item);
    }
}

/* One putter's items have ascending serial numbers. So a take must get a higher one than this taker
 * has had from that putter, and than any take had got when this one started. */
static void note_order(const struct operation *take, const struct item *item) {
    int serial = serial_of(item);
    int *by_this = &take->record->last_taken[take->node->id][item->from];
    int *by_any = &take->record->last_taken[0][item->from];
    REQUIRE(serial > *by_this && serial > take->taken_before[item->from],
            "item %d is taken out of order", serial);
    *by_this = serial;
    *by_any = serial > *by_any ? serial : *by_any;
}

/* A taker must get the puts and the result of one lease in the order in which they were made. */
static void check_order_in_lease(const struct item *item) {
    const struct item *end = item->finish->items + item->finish->count;
    for (const struct item *later = item + 1; later < end; later++)
        REQUIRE(later->in != item->in || later->taker != item->taker,
                "item %d is taken out of order", serial_of(item));
}

static void note_take(const struct operation *take) {
    const struct message *reply = take->request.reply;
    if (!reply && take->node->core.halted)
        take->record->may_be_lost += take->count;
    for (size_t i = 0; reply && i < reply->value_count; i++) {
        struct item *item = item_of(reply->values[i]);
        note_stored(item, take->record);
        REQUIRE(!item->taker && !item->finishes, "item %d is duplicated", serial_of(item));
        item->taker = take->node->id;
        REQUIRE(!take->record->has_waiting_taker, "a taker waits, though item %d is there",
                serial_of(item));
        if (take->record->kind == QUEUE && item->from)
            note_order(take, item);
        if (take->record->kind == QUEUE && item->finish)
            check_order_in_lease(item);
        totals.takes++;
    }
}

void history_note_failure(const struct node *node, const struct lease *lease) {
    record_of(lease->channel)->failures[node->id][lease->slot]++;
    for (int i = 0; i < MAX_BATCH && lease->jobs[i]; i++) {
        lease->jobs[i]->failed_slots[node->id] |= 1 << lease->slot;
        lease->jobs[i]->failed_ms = clock_ms();
    }
}

static bool has_failed(const struct item *job, const struct node *node, int slot) {
    return job->failed_slots[node->id] & 1 << slot;
}

/* Another taker could certainly have tried the job if it was busy from the request to the grant,
 * has not failed this job, and has failed too few to be rested. A take that limits the hold may
 * have the job all the same once that has ended. */
static void check_retry(const struct operation *take, const struct item *job) {
    if (take->call.limits_hold && clock_ms() - job->failed_ms >= HOLD_MS)
        return;
    EACH_NODE (other) {
        for (const struct lease *busy = other->leases; busy < other->leases + LEASES; busy++) {
            if (!is_living(other) || !busy->channel || record_of(busy->channel) != take->record ||
                busy->granted_at > take - world.operations)
                continue;
            REQUIRE(has_failed(job, other, busy->slot) ||
                        take->record->failures[other->id][busy->slot] >= FAILURES_BEFORE_REST,
                    "%d gets back job %d, which slot %d of %d could try", take->node->id,
                    serial_of(job), busy->slot, other->id);
        }
    }
}

static void note_lease(const struct operation *lease, struct item *job) {
    note_stored(job, lease->record);
    if (!is_living(lease->node))
        return;
    REQUIRE(!job->finishes, "job %d is leased after it was finished", serial_of(job));
    REQUIRE(!is_living(&world.nodes[job->holder]), "job %d has two holders", serial_of(job));
    job->holder = lease->node->id;
    if (has_failed(job, lease->node, lease->call.slot) && owner_lives(lease->record))
        check_retry(lease, job);
}

/* Only a wrong type, or the close of a channel other than the lease's own, is a reason to refuse.
 * A full channel is not, though a reply may time out while it waits for room for its result. */
static bool may_be_refused(const struct operation *finish) {
    rchan_status status = finish->request.status;
    for (const struct item *item = finish->items; item < finish->items + finish->count; item++) {
        bool is_other = item->in != finish->lease.jobs[0]->in;
        if (status == RCHAN_TYPE ? item->has_wrong_type : is_other && item->in->may_be_closed)
            return true;
    }
    return status == RCHAN_TIMEOUT && finish->code == QUEUE_REPLY;
}

static void note_finish(struct operation *finish) {
    if (finish->request.reply) {
        note_finished(finish);
        return;
    }
    finish->is_hidden = finish->node->core.halted || !owner_lives(finish->record);
    if (finish->is_hidden)
        return;
    REQUIRE(may_be_refused(finish) || !is_living(finish->node),
            "a lease of %d cannot be finished: %s", finish->node->id, finish->request.error);
    for (int i = 0; i < finish->count; i++)
        mark_refused(&finish->items[i]);
    totals.refused_finishes++;
}

static void note_fetch(const struct operation *fetch) {
    const rchan_value *value = fetch->request.reply->value;
    if (value && fetch->record->kind >= FUTURE)
        note_future(fetch->record, item_of(value));
    else if (value)
        note_stored(item_of(value), fetch->record);
}

static void note_operation(struct operation *operation) {
    const struct request *request = &operation->request;
    struct record *record = operation->record;
    switch (operation->code) {
    case OPERATION_PUT:
        note_put(operation);
        break;
    case QUEUE_TAKE:
        note_take(operation);
        break;
    case QUEUE_LEASE:
        for (size_t i = 0; request->reply && i < request->reply->value_count; i++)
            note_lease(operation, item_of(request->reply->values[i]));
        break;
    case QUEUE_DONE:
    case QUEUE_KEEP:
    case QUEUE_REPLY:
        note_finish(operation);
        break;
    case QUEUE_JOIN:
        if (request->status == RCHAN_FAILED)
            record->set_aside = (int)strtol(request->error, NULL, 10);
        break;
    default:
        if (request->reply && operation->code == OPERATION_FETCH)
            note_fetch(operation);
        record->closed |= request->reply && operation->code == QUEUE_CLOSE;
        record->bound |= request->reply && operation->code == QUEUE_BIND;
    }
}

void history_note(struct operation *operation) {
    const struct request *request = &operation->request;
    const struct record *record = operation->record;
    totals.timeouts += request->status == RCHAN_TIMEOUT;
    if (request->status == RCHAN_NOT_FOUND && is_living(operation->node) && owner_lives(record))
        fail_run("object %d.%d.%d is freed while held by %d", NAME(record), operation->node->id);
    if (operation->type == MESSAGE_CALL && request->reply)
        REQUIRE(item_of(request->reply->value) == operation->items, "a call gets another's result");
    if (operation->type == MESSAGE_OPERATE)
        note_operation(operation);
}

/* Returns how many more of a drained channel's items may have vanished without being seen. */
static int *allowance_of(struct record *in) {
    return in->kind == JOBS ? &in->set_aside : &in->may_be_lost;
}

/* A request whose outcome was hidden cannot have finished its lease if one of its items would then
 * have been seen. */
static bool may_have_finished(const struct operation *finish) {
    for (const struct item *item = finish->items; item < finish->items + finish->count; item++)
        if (item->state != OFFERED || (item->in->drained && !*allowance_of(item->in)))
            return false;
    return true;
}

/* An item that was never seen again must be covered by a dead taker's request or, if it is a job,
 * be set aside. */
void history_check_losses(void) {
    struct item *const end = world.items + world.last_serial + 1;
    for (int i = 0; i < world.operation_count; i++) {
        const struct operation *finish = &world.operations[i];
        for (int job = 0; finish->is_hidden && job < finish->lease.count; job++)
            finish->lease.jobs[job]->may_be_finished |= may_have_finished(finish);
    }
    for (const struct item *item = world.items + 1; item < end; item++) {
        struct record *in = item->in;
        if (!in || !in->drained || item->state != STORED || item->taker || item->finishes ||
            item->may_be_finished)
            continue;
        int *allowance = allowance_of(in);
        REQUIRE(*allowance > 0, "%s %d is lost", in->kind == JOBS ? "job" : "item",
                serial_of(item));
        (*allowance)--;
    }
}
