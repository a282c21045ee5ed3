/* What the simulated programs do. Each `user_` step sends the request that a public call would
 * send. It uses a random handle that its node holds, and does nothing if the node has none of the
 * right kind. The outcome is handled later, in users_handle_completions. */
#include "runtime/core/credit.h"
#include "runtime/core/future.h"
#include "tests/sim/world.h"

#include <utlist.h>

/* Sets of record kinds, as bit masks. */
enum { CHANNELS = 1 << QUEUE | 1 << JOBS, ANY_KIND = -1 };

/* Handles. */

/* Returns one of the node's handles whose kind is in the set, or NULL. It prefers the farm's
 * channels, so that many nodes use the same ones. */
static struct reference *pick(struct node *node, int kinds) {
    int place = (kinds & CHANNELS) == CHANNELS ? below(2) : kinds == 1 << JOBS;
    if (kinds & 1 << place && kinds != ANY_KIND && node->farm[place] && !one_in(4))
        return node->farm[place];
    for (int start = below(HANDLES), i = 0; i < HANDLES; i++) {
        struct reference *handle = node->handles[(start + i) % HANDLES];
        if (handle && kinds & 1 << record_of(handle)->kind)
            return handle;
    }
    return NULL;
}

/* Stores a new handle to the object in the node, which may have to release another for it. */
static void keep(struct node *node, const struct reference *handle) {
    const struct record *record = record_of(handle);
    if (record->is_of_farm && !node->farm[record->kind]) {
        node->farm[record->kind] = retained(handle);
        return;
    }
    int place = below(HANDLES);
    for (int tries = 0; tries < 2 && node->handles[place]; tries++)
        place = below(HANDLES);
    struct reference *before = node->handles[place];
    node->handles[place] = retained(handle);
    rchan_release(before);
}

static void keep_some(struct node *node, const struct message *message) {
    for (size_t i = 0; !world.faults_are_over && i < message->value_count; i++)
        if (message->values[i]->attachment_count && !one_in(5))
            keep(node, message->values[i]->attachments[0]);
}

static void drop(struct reference **handle) {
    rchan_release(*handle);
    *handle = NULL;
}

void user_drop(struct node *node) { drop(&node->handles[below(HANDLES)]); }

void user_drop_all(struct node *node) {
    for (int i = 0; i < HANDLES; i++)
        drop(&node->handles[i]);
    drop(&node->farm[QUEUE]);
    drop(&node->farm[JOBS]);
}

/* Returns a random process that this node believes to be alive. */
static int pick_process(struct node *node) {
    for (;;) {
        const struct peer *peer = peer_find(&node->core, MASTER + below(world.last_id));
        if (peer && peer->state == PEER_ALIVE)
            return peer->id;
    }
}

/* Items. */

struct content {
    const struct item *item;
    const struct reference *handle;
};

static void write_content(struct writer *writer, const void *subject) {
    const struct content *content = subject;
    write_list_start(writer, content->handle ? 2 : 1);
    write_integer(writer, content->item - world.items);
    if (content->handle)
        write_handle(writer, content->handle);
}

static rchan_value *pack(const struct item *item, const struct reference *handle) {
    rchan_value *value = NULL;
    REQUIRE(!value_build(&value, write_content, &(struct content){item, handle}), "no memory");
    return value;
}

/* Packs an item, often with a reference. That is to an object older than `in`, to avoid cycles. */
static rchan_value *pack_for(struct node *node, const struct record *in, const struct item *item) {
    const struct reference *handle = pick(node, ANY_KIND);
    return pack(item, handle && (!in || record_of(handle) < in) ? handle : NULL);
}

static struct item *item_new(const struct node *node, struct record *in) {
    world.last_serial++;
    REQUIRE(world.last_serial < MAX_ITEMS, "there are too many items");
    world.items[world.last_serial] = (struct item){in, node->id};
    return &world.items[world.last_serial];
}

/* Requests. */

static void end(struct core *core, struct request *request) {
    struct operation *operation = (struct operation *)request;
    REQUIRE(!operation->ended, "a request of %d completes twice", core->id);
    operation->ended = true;
    LL_APPEND2(world.ended, operation, next_ended);
}

void operation_cancel(struct node *node, void *operation) {
    LOCKED (node)
        request_cancel(core, operation);
}

static void abandon(struct node *node, void *subject) {
    struct operation *operation = subject;
    if (operation->ended)
        return;
    operation->abandoned = true;
    LOCKED (node) {
        request_abandon(core, &operation->request);
        end(core, &operation->request);
    }
}

static struct operation *operation_new(struct node *node, struct record *record,
                                       const struct reference *handle) {
    REQUIRE(world.operation_count < MAX_OPERATIONS, "there are too many requests");
    struct operation *operation = &world.operations[world.operation_count++];
    *operation = (struct operation){{.complete = end}, node, record, retained(handle)};
    totals.requests++;
    return operation;
}

/* The node's lock must be held. */
static void start(struct operation *operation, struct message message) {
    struct record *record = operation->record;
    message.type = operation->type = message.type ? message.type : MESSAGE_OPERATE;
    operation->code = message.code;
    if (record) {
        message.object = record->id;
        message.to = record->id.owner;
        operation->was_closed = record->closed;
        record->may_be_closed |= message.type == MESSAGE_OPERATE &&
                                 (message.code == QUEUE_CLOSE || message.code == QUEUE_BIND);
        memcpy(operation->taken_before, record->last_taken[0], sizeof operation->taken_before);
    }
    request_start(&operation->node->core, &operation->request, &message);
}

static struct operation *send_request(struct node *node, const struct reference *handle,
                                      struct message message) {
    struct operation *operation = operation_new(node, record_of(handle), handle);
    LOCKED (node) {
        pipelines_send(core, handle->use);
        start(operation, message);
    }
    return operation;
}

static void perhaps_time_out(struct operation *operation, event_handler *how) {
    if (!one_in(3))
        schedule(below(1 << below(9)), operation->node, how, operation);
}

struct operation *user_try(struct record *record, int code, int count) {
    struct operation *operation = operation_new(&world.nodes[record->id.owner], record, NULL);
    operation->count = count;
    LOCKED (operation->node) {
        start(operation, (struct message){.code = code, QUEUE_FIELDS(.take = {count})});
        request_cancel(core, &operation->request);
    }
    run_until_quiet();
    return operation;
}

/* Chooses a new object's id. Hold the node's lock until the message that creates it is queued. */
static struct reference *record_new(struct node *node, enum record_kind kind, int owner) {
    struct reference *handle =
        reference_first(&node->core, kind <= JOBS ? RCHAN_KIND_CHANNEL : RCHAN_KIND_FUTURE, owner);
    world.records[world.record_count++] = (struct record){handle->id, kind};
    return handle;
}

static void create(struct node *node, enum record_kind kind, int owner) {
    static const int64_t capacities[] = {0, 1, 2, 5, INT64_MAX};
    RCHAN_AUTO rchan_value *type = NULL;
    struct pattern any_list = {{rule_letter(RULE_LIST)}};
    rchan_pack(&type, any_list.letters);
    LOCKED (node) {
        RCHAN_AUTO struct reference *handle = record_new(node, kind, owner);
        start(operation_new(node, record_of(handle), handle),
              (struct message){MESSAGE_CREATE, .text = kind == FUTURE ? "future" : QUEUE_KIND,
                               QUEUE_FIELDS(.create = {capacities[below(5)]}), .value = type});
    }
}

void user_create(struct node *node) {
    if (world.record_count < MAX_OBJECTS)
        create(node, below(CALL), pick_process(node));
}

/* Calls. */

static void send_call(struct node *node, enum call_style style, int to,
                      const struct reference *handle) {
    struct item *item = item_new(node, NULL);
    RCHAN_AUTO rchan_value *args = pack(item, handle);
    RCHAN_AUTO struct reference *future = NULL;
    struct message message = {MESSAGE_CALL, .code = style, .value = args, .to = to};
    LOCKED (node) {
        if (style == CALL_REPLY) {
            struct operation *operation = operation_new(node, NULL, NULL);
            operation->items = item;
            start(operation, message);
            continue;
        }
        if (style == CALL_FUTURE) {
            future = record_new(node, CALL, message.to);
            message.object = future->id;
            item->in = record_of(future);
            item->in->value = item;
        }
        struct message *call = message_new(&message);
        credit_spend(peer_find(core, message.to), call);
        core_queue(core, call);
    }
    if (future)
        keep(node, future);
}

/* Creates a channel of results and one of jobs on the same owner, and sends both to every node. */
void user_set_up_farm(struct node *node) {
    int owner = pick_process(node);
    for (enum record_kind kind = QUEUE; kind <= JOBS; kind++) {
        create(node, kind, owner);
        world.records[world.record_count - 1].is_of_farm = true;
        run_until_quiet();
        EACH_NODE (other)
            send_call(node, CALL_DETACHED, other->id, node->farm[kind]);
    }
}

void user_call(struct node *node) {
    send_call(node, below(world.record_count < MAX_OBJECTS ? CALL_METHOD : CALL_FUTURE),
              pick_process(node), pick(node, ANY_KIND));
}

/* Sends the node's handles to an object to random processes, and releases them at once. That is the
 * race which pins exist for. */
static void pass_on(struct node *node, const struct record *record) {
    for (struct reference **handle = node->handles; handle < node->handles + HANDLES; handle++) {
        if (*handle && record_of(*handle) == record) {
            send_call(node, CALL_DETACHED, pick_process(node), *handle);
            drop(handle);
        }
    }
}

void user_pass_on(struct node *node) {
    const struct reference *handle = pick(node, ANY_KIND);
    if (handle)
        pass_on(node, record_of(handle));
}

static void finish_call(struct node *node, void *subject) {
    struct message *call = subject;
    const struct item *item = item_of(call->value);
    rchan_value *result = one_in(5) ? NULL : pack_for(node, item->in, item);
    DL_DELETE(node->calls, call); /* NOLINT: it is in the list */
    message_reset(call, 0);
    LOCKED (node)
        call_finish(core, call, result ? RCHAN_OK : RCHAN_FAILED, result,
                    result ? NULL : text_copy("it failed"));
}

static void forward(struct node *node, void *record) {
    pass_on(node, record);
    if (one_in(2))
        fault_crash_soon(node);
}

static void perhaps_forward(struct node *node, const struct reference *handle) {
    if (world.forwards && !one_in(6))
        schedule(below(1 << below(8)), node, forward, record_of(handle));
}

static void start_call(struct node *node, void *subject) {
    const struct message *call = subject;
    int serial = (int)(item_of(call->value) - world.items);
    REQUIRE(serial > node->last_call[call->from], "call %d starts twice or out of order", serial);
    node->last_call[call->from] = serial;
    LOCKED (node)
        credit_earn(core, call);
    keep_some(node, call);
    if (call->value->attachment_count)
        perhaps_forward(node, call->value->attachments[0]);
    schedule(below(1 << below(8)), node, finish_call, subject);
}

void user_receive_call(struct node *node, struct message *call) {
    DL_APPEND(node->calls, call);
    schedule(0, node, start_call, call);
}

/* Channels and futures. */

void user_put(struct node *node) {
    const struct reference *handle = pick(node, CHANNELS | 1 << FUTURE);
    if (!handle)
        return;
    int count = record_of(handle)->kind == FUTURE ? 1 : 1 + below(MAX_BATCH);
    rchan_value *values[MAX_BATCH];
    for (int i = 0; i < count; i++)
        values[i] = pack_for(node, record_of(handle), item_new(node, record_of(handle)));
    struct operation *operation = send_request(
        node, handle,
        (struct message){.code = OPERATION_PUT, .values = values, .value_count = count});
    operation->items = &world.items[world.last_serial + 1 - count];
    operation->count = count;
    perhaps_time_out(operation, operation_cancel);
    while (count)
        rchan_release(values[--count]);
}

static struct operation *take(struct node *node, const struct reference *handle, int count) {
    struct operation *operation = send_request(
        node, handle, (struct message){.code = QUEUE_TAKE, QUEUE_FIELDS(.take = {count})});
    operation->count = count;
    return operation;
}

static void start_leasing(struct node *node, const struct reference *handle, int slot);

void user_take(struct node *node) {
    const struct reference *handle = pick(node, CHANNELS);
    if (handle && record_of(handle)->kind == JOBS)
        start_leasing(node, handle, below(SLOTS));
    else if (handle)
        perhaps_time_out(take(node, handle, 1 + below(MAX_BATCH)), operation_cancel);
}

void user_read(struct node *node) {
    const struct reference *handle = pick(node, ANY_KIND);
    int code = one_in(3) ? OPERATION_WAIT : OPERATION_FETCH;
    if (handle && record_of(handle)->kind == JOBS && one_in(2))
        code = QUEUE_JOIN;
    if (handle)
        perhaps_time_out(send_request(node, handle, (struct message){.code = code}), abandon);
}

/* Waits on two channels at once. When one answers, handle_reply tries a take on it. */
void user_select(struct node *node) {
    const struct reference *handles[] = {pick(node, 1 << QUEUE), pick(node, 1 << QUEUE)};
    if (!handles[0] || !handles[1])
        return;
    struct operation *first =
        send_request(node, handles[0], (struct message){.code = OPERATION_WAIT});
    first->other_wait = send_request(node, handles[1], (struct message){.code = OPERATION_WAIT});
    first->other_wait->other_wait = first;
    perhaps_time_out(first, abandon);
}

void user_close(struct node *node) {
    const struct reference *handle = pick(node, CHANNELS);
    if (handle)
        send_request(node, handle,
                     (struct message){.code = QUEUE_CLOSE, QUEUE_FIELDS(.close = {RCHAN_CLOSED})});
}

static void write_one_handle(struct writer *writer, const void *handle) {
    write_handle(writer, handle);
}

void user_bind(struct node *node) {
    const struct reference *channel = pick(node, 1 << QUEUE);
    const struct reference *call = pick(node, 1 << CALL);
    RCHAN_AUTO rchan_value *value = NULL;
    if (channel && call && !value_build(&value, write_one_handle, call))
        send_request(node, channel, (struct message){.code = QUEUE_BIND, .value = value});
}

/* Pipelined puts. These steps do what calls/put_pipelined.c does, but never wait. */

static struct stream *get_stream(struct node *node, const struct reference *handle,
                                 struct putter *thread) {
    struct stream *stream = NULL;
    struct pipeline *pipeline = pipeline_find(handle->use, thread);
    if (pipeline) {
        LL_SEARCH_SCALAR(node->streams, stream, pipeline, pipeline);
        REQUIRE(stream, "a pipeline of %d has no stream", node->id);
        return stream;
    }
    LOCKED (node)
        pipeline = pipeline_new(core, handle->use, thread);
    stream = malloc(sizeof *stream);
    REQUIRE(pipeline && stream, "no memory");
    *stream = (struct stream){node->streams, retained(pipeline), record_of(handle)};
    return node->streams = stream;
}

/* Most items have no handle, so that they can share a batch. */
static void put_pipelined(struct node *node, struct stream *stream) {
    RCHAN_AUTO rchan_value *value = NULL;
    struct item *item = item_new(node, stream->in);
    item->has_wrong_type = one_in(30);
    item->state = item->has_wrong_type || stream->in->closed ? REFUSED : OFFERED;
    item->previous = stream->last;
    stream->last = item;
    stream->count++;
    if (item->has_wrong_type)
        REQUIRE(!rchan_pack(&value), "no memory");
    else
        value = one_in(5) ? pack_for(node, stream->in, item) : pack(item, NULL);
    LOCKED (node)
        if (one_in(2) || !pipeline_put_directly(core, stream->pipeline, value))
            pipeline_put(core, stream->pipeline, value);
}

/* The window is made small, so that runs fill it. That also sends items to a rendezvous, as if it
 * had only just become one. Only one thread puts to a QUEUE, whose order is checked by process. */
void user_put_pipelined(struct node *node) {
    const struct reference *handle = pick(node, CHANNELS);
    if (!handle)
        return;
    int thread = record_of(handle)->kind == JOBS ? below(THREADS) : 0;
    struct stream *stream = get_stream(node, handle, &node->threads[thread]);
    int window = 1 + below(4 * MAX_BURST);
    for (int count = 1 + below(MAX_BURST); count > 0; count--) {
        stream->pipeline->window = window;
        if (!stream->is_flushing && !stream->pipeline->refusal &&
            pipeline_has_room(stream->pipeline))
            put_pipelined(node, stream);
    }
}

static void send_buffered(struct node *node, const struct stream *stream) {
    LOCKED (node)
        if (stream->pipeline->use)
            pipelines_send(core, stream->pipeline->use);
}

void user_flush(struct node *node) {
    for (struct stream *stream = node->streams; stream; stream = stream->next) {
        if (one_in(2))
            continue;
        stream->is_flushing = true;
        send_buffered(node, stream);
    }
}

/* The thread does not wait for its items, as at the end of a call that has been cancelled. */
static void end_thread(struct node *node, struct putter *thread) {
    for (const struct stream *stream = node->streams; stream; stream = stream->next)
        if (stream->pipeline->putter == thread)
            send_buffered(node, stream);
    LOCKED (node)
        putter_finish(core, thread);
}

void user_end_thread(struct node *node) { end_thread(node, &node->threads[below(THREADS)]); }

static void end_flush(struct node *node, struct stream *stream) {
    struct pipeline *pipeline = stream->pipeline;
    history_note_stream(node, stream);
    if (pipeline->refusal && pipeline->putter)
        LOCKED (node)
            pipeline_resume(pipeline);
    *stream =
        (struct stream){stream->next, pipeline, stream->in, .stored_before = pipeline->stored};
}

void user_check_streams(struct node *node) {
    for (struct stream **at = &node->streams; *at;) {
        struct stream *stream = *at;
        bool has_ended = !stream->pipeline->batches && !stream->pipeline->putter;
        if (has_ended || (!stream->pipeline->batches && stream->is_flushing))
            end_flush(node, stream);
        if (!has_ended) {
            at = &stream->next;
            continue;
        }
        *at = stream->next;
        rchan_release(stream->pipeline);
        free(stream);
    }
}

void user_end_streams(struct node *node) {
    for (int i = 0; i < THREADS; i++)
        end_thread(node, &node->threads[i]);
    user_check_streams(node);
    REQUIRE(!node->streams, "a batch of %d is never answered", node->id);
}

/* Taking leases. These steps do what channels/lease.c does. */

/* The last is enough for the longest retry delay, and for every other taker to be given up. */
enum { RECHECKS = 4, MAX_RETRY_DELAY_MS = 1000, LAST_RECHECKS = 20 };

static void recheck(struct node *node, void *subject) {
    struct operation *operation = subject;
    operation->is_due_again = true;
    operation_cancel(node, operation);
}

/* `wait_ms` is the owner's advice, or 0. */
static struct operation *ask_for_lease(struct node *node, const struct reference *handle, int count,
                                       struct lease_call call, int wait_ms) {
    bool is_at_once = !world.faults_are_over && one_in(10);
    enum take_timing timing = is_at_once ? TAKE_AT_ONCE : wait_ms ? TAKE_ASKS_AGAIN : TAKE_MAY_WAIT;
    struct operation *operation =
        send_request(node, handle,
                     (struct message){.code = QUEUE_LEASE,
                                      QUEUE_FIELDS(.take = {count, call.slot, call.retry_delay_ms,
                                                            timing, call.limits_hold})});
    operation->count = count;
    operation->call = call;
    operation->is_advised = timing == TAKE_ASKS_AGAIN;
    if (is_at_once)
        operation_cancel(node, operation);
    if (operation->is_advised && operation->call.rechecks-- > 0)
        schedule(wait_ms, node, recheck, operation);
    return operation;
}

static void start_leasing(struct node *node, const struct reference *handle, int slot) {
    struct lease_call call = {slot, one_in(4) ? below(MAX_RETRY_DELAY_MS) : 0,
                              .rechecks = RECHECKS};
    call.limits_hold = !slot && !call.retry_delay_ms && one_in(2);
    struct operation *operation =
        ask_for_lease(node, handle, one_in(2) ? 1 : 1 + below(MAX_BATCH), call, 0);
    if (one_in(2))
        perhaps_time_out(operation, operation_cancel);
}

static void ask_again(const struct operation *last, int wait_ms) {
    if (!last->node->core.halted)
        ask_for_lease(last->node, last->handle, last->count, last->call, wait_ms);
}

void user_resume_takers(void) {
    EACH_WAITING (operation) {
        operation->call.rechecks = LAST_RECHECKS;
        if (operation->is_advised)
            recheck(operation->node, operation);
    }
}

/* Ending leases. */

/* Shortens a lease to its first `count` jobs, and records that the node no longer has the others.
 */
static void keep_first(const struct node *node, struct lease *lease, int count) {
    while (lease->count > count) {
        struct item *job = lease->jobs[--lease->count];
        job->holder = job->holder == node->id ? 0 : job->holder;
    }
}

static void give_back(struct node *node, struct lease lease) {
    if (!lease.channel)
        return;
    history_note_failure(node, &lease);
    keep_first(node, &lease, 0);
    LOCKED (node)
        core_queue_copy(core, lease.channel->id.owner,
                        (struct message){MESSAGE_OPERATE, .code = QUEUE_RETURN,
                                         .object = lease.channel->id,
                                         QUEUE_FIELDS(.lease = {lease.number})});
    rchan_release(lease.channel);
}

static struct lease swap(struct lease *place, struct lease lease) {
    struct lease before = *place;
    *place = lease;
    return before;
}

void user_return_leases(struct node *node) {
    for (int i = 0; i < LEASES; i++)
        give_back(node, swap(&node->leases[i], (struct lease){0}));
}

/* Makes the next item of a request that finishes a lease, and returns its value. The item counts as
 * refused already if nothing that happens later could let it be stored. */
static rchan_value *add_item(struct operation *finish, const struct reference *channel) {
    rchan_value *value = NULL;
    struct item *item = item_new(finish->node, record_of(channel));
    finish->items = item - finish->count++;
    item->finish = finish;
    item->has_wrong_type = one_in(20);
    if (item->has_wrong_type || (item->in->closed && item->in != record_of(finish->lease.channel)))
        item->state = REFUSED;
    if (!item->has_wrong_type)
        return pack_for(finish->node, item->in, item);
    REQUIRE(!rchan_pack(&value), "no memory");
    return value;
}

/* Makes a lease's puts, into its own channel and others with that owner. Stores their values, and
 * then the ids of their channels, as queue.h describes. Returns how many values it stored. */
static size_t add_puts(struct operation *finish, rchan_value **values) {
    const struct reference *own = finish->lease.channel;
    struct object_id ids[MAX_LEASE_PUTS];
    int count = finish->lease.count && !one_in(3) ? 1 + below(MAX_LEASE_PUTS) : 0;
    if (!count)
        return 0;
    for (int i = 0; i < count; i++) {
        const struct reference *other = pick(finish->node, CHANNELS);
        const struct reference *channel = other && other->id.owner == own->id.owner ? other : own;
        finish->put_channels[i] = retained(channel);
        ids[i] = channel->id;
        values[i] = add_item(finish, channel);
        finish->items[i].from = 0;
    }
    REQUIRE(!rchan_bytes_new(&values[count], ids, count * sizeof *ids), "no memory");
    return count + 1;
}

/* `channel` is the lease's own, or the one that gets a reply's result. */
static void send_finish(struct node *node, struct lease lease, const struct reference *channel,
                        struct message message) {
    struct operation *finish = operation_new(node, record_of(channel), channel);
    rchan_value *values[MAX_LEASE_PUTS + 2];
    size_t results = message.code == QUEUE_REPLY;
    finish->lease = lease;
    message.values = values;
    message.value_count = results + add_puts(finish, values + results);
    if (results) {
        values[0] = add_item(finish, channel);
        perhaps_time_out(finish, operation_cancel);
    }
    LOCKED (node) {
        pipelines_send(core, channel->use);
        start(finish, message);
    }
    for (size_t i = 0; i < message.value_count; i++)
        rchan_release(values[i]);
}

/* Ends a lease in a random way: with a return, a done, a keep or a reply. */
static void end_lease(struct node *node, struct lease lease) {
    if (world.broken_slots & 1 << (node->id * SLOTS + lease.slot) || one_in(6)) {
        give_back(node, lease);
        return;
    }
    struct object_id jobs = lease.channel->id;
    const struct reference *results = pick(node, 1 << QUEUE);
    struct message message = {
        .code = QUEUE_DONE,
        QUEUE_FIELDS(.lease = {lease.number, jobs.creator, (int64_t)jobs.sequence})};
    if (lease.count > 1 && one_in(2)) {
        keep_first(node, &lease, below(lease.count));
        message =
            (struct message){.code = QUEUE_KEEP, QUEUE_FIELDS(.keep = {lease.number, lease.count})};
    } else if (lease.count == 1 && results && results->id.owner == jobs.owner && !one_in(4)) {
        message.code = QUEUE_REPLY;
    }
    send_finish(node, lease, message.code == QUEUE_REPLY ? results : lease.channel, message);
}

/* Ends one of the node's leases, whose slot then often takes another. */
static void finish_job(struct node *node, void *unused) {
    (void)unused;
    struct lease lease = swap(&node->leases[node->leases[0].channel ? 0 : 1], (struct lease){0});
    if (!lease.channel)
        return;
    RCHAN_AUTO struct reference *channel = retained(lease.channel);
    end_lease(node, lease);
    if (world.operation_count < MAX_OPERATIONS / 4 && !one_in(4))
        start_leasing(node, channel, lease.slot);
}

static void handle_lease_reply(const struct operation *operation, const struct message *reply) {
    struct node *node = operation->node;
    union queue_fields fields = queue_fields_of(reply);
    if (!fields.grant.number) {
        totals.advice += fields.advice.wait_ms != 0;
        totals.rests += fields.advice.failures != 0;
        ask_again(operation, (int)fields.advice.wait_ms);
        return;
    }
    struct lease lease = {retained(operation->handle), fields.grant.number, operation->call.slot,
                          world.operation_count};
    for (; lease.count < (int)reply->value_count; lease.count++)
        lease.jobs[lease.count] = item_of(reply->values[lease.count]);
    give_back(node, world.faults_are_over ? lease : swap(&node->leases[below(LEASES)], lease));
    if (!world.faults_are_over && !one_in(6))
        schedule(below(1 << below(6)), node, finish_job, NULL);
}

/* Outcomes. */

static void handle_reply(const struct operation *operation, const struct message *reply) {
    struct node *node = operation->node;
    if (operation->type == MESSAGE_CREATE) {
        keep(node, operation->handle);
        perhaps_forward(node, operation->handle);
    }
    if (operation->type == MESSAGE_OPERATE && operation->code == QUEUE_LEASE)
        handle_lease_reply(operation, reply);
    if (operation->other_wait && !world.faults_are_over)
        operation_cancel(node, take(node, operation->handle, 1));
    keep_some(node, reply);
}

void users_handle_completions(void) {
    while (world.ended) {
        struct operation *operation = world.ended;
        world.ended = operation->next_ended;
        history_note(operation);
        if (operation->other_wait)
            abandon(operation->node, operation->other_wait);
        if (operation->request.reply) {
            handle_reply(operation, operation->request.reply);
            rchan_release(operation->lease.channel);
        } else if (operation->is_due_again && operation->request.status == RCHAN_TIMEOUT) {
            ask_again(operation, 0);
        } else {
            give_back(operation->node, operation->lease);
        }
        request_clear(&operation->request);
        drop(&operation->handle);
        for (int i = 0; i < MAX_LEASE_PUTS; i++)
            drop(&operation->put_channels[i]);
    }
}
