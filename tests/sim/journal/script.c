/* The script that each run starts again, as the requests that the public calls would send.
 *
 * One process puts the inputs, and closes each channel once the one before it has ended. Every
 * process leases the jobs of both stages, and takes results. Now and then a process also makes a
 * request of another kind. Each answer is checked against the store as it arrives. */
#include "tests/sim/journal/model.h"

#include <utlist.h>

enum { MAX_EXTRA_STEPS = 12, MAX_STREAM = MAX_EXTRA_STEPS * MAX_BURST, MAX_ASKS = 8192 };

/* The most values in one request: a result for each job, one more job, and the channels' ids. */
enum { MAX_VALUES = MAX_BATCH + 2 };

struct held_lease {
    enum stage stage;
    int64_t number;
    int count;
    struct entry *jobs[MAX_BATCH];
};

/* A request, and what the checker needs in order to judge its answer. */
struct ask {
    struct request request;
    struct node *node;
    enum stage stage;
    void (*then)(struct ask *ask); /* is called with the outcome, unless the process has exited */
    struct entry *items;           /* the first of those that it puts, unless they are inputs */
    int count;                     /* how many items it puts, or asks for */
    struct held_lease lease;       /* the lease that it was granted, or that it ends */
    int finished;                  /* how many of that lease's jobs it finishes */
    int commits_before;            /* when it was sent */
    bool has_ended;
    struct ask *next_ended;
};

/* One process's pipelined puts to one channel. */
struct pipelined {
    struct pipeline *pipeline;
    struct entry *items[MAX_STREAM];
    int count, checked;
};

static struct ask asks[MAX_ASKS], *ended;
static int ask_count, inputs_put, extra_steps;
static struct pipelined streams[IDS][STAGES];

/* Requests. */

static void on_complete(struct core *core, struct request *request) {
    struct ask *ask = (struct ask *)request;
    REQUIRE(!ask->has_ended, "a request of %d completes twice", core->id);
    ask->has_ended = true;
    LL_APPEND2(ended, ask, next_ended);
}

static struct ask *ask_new(struct node *node, enum stage stage, void (*then)(struct ask *ask)) {
    REQUIRE(ask_count < MAX_ASKS, "the script never ends");
    asks[ask_count] =
        (struct ask){{.complete = on_complete}, node, stage, then, .commits_before = model.commits};
    return &asks[ask_count++];
}

/* It releases the message's `values`. */
static void send_ask(struct ask *ask, struct message message) {
    const struct reference *channel = model.channels[ask->node->id][ask->stage];
    message.type = MESSAGE_OPERATE;
    message.object = channel->id;
    message.to = MASTER;
    LOCKED (ask->node) {
        pipelines_send(core, channel->use);
        request_start(core, &ask->request, &message);
    }
    for (size_t i = 0; i < message.value_count; i++)
        rchan_release(message.values[i]);
}

static void cancel(struct node *node, void *ask) {
    LOCKED (node)
        request_cancel(core, ask);
}

static void time_out(struct ask *ask) { schedule(below(1 << below(9)), ask->node, cancel, ask); }

static void perhaps_time_out(struct ask *ask) {
    if (one_in(4))
        time_out(ask);
}

/* Checks of the answers. */

static void check_stored(const struct entry *item) {
    REQUIRE(item->added, "the put of item %d is acknowledged, but is not committed",
            serial_of(item));
}

/* The first `stored` of a request's items must be committed, and the others must never be. */
static void check_puts(const struct ask *ask, int64_t stored) {
    for (int i = 0; i < ask->count; i++) {
        struct entry *item = &ask->items[i];
        if (i < stored) {
            check_stored(item);
            continue;
        }
        REQUIRE(!item->added, "item %d is committed, though its put failed", serial_of(item));
        item->given = 0;
    }
}

static struct entry *check_shown(const rchan_value *value, enum stage stage) {
    struct entry *item = entry_of(value);
    REQUIRE(item->stage == stage, "item %d is in another channel", serial_of(item));
    REQUIRE(item->added, "item %d is shown, but is not committed", serial_of(item));
    return item;
}

static void check_removed(struct entry *item) {
    item->removals++;
    REQUIRE(item->removals <= item->added - item->stored,
            "the take or finish of item %d is acknowledged, but is not committed", serial_of(item));
}

/* Returns whether the answer says that the channel has no item and no lease. RCHAN_FAILED says so
 * of a channel with items that were set aside. A later put may have added others since. */
static bool check_end(const struct ask *ask) {
    rchan_status status = ask->request.status;
    if (status != (ask->request.code == QUEUE_JOIN ? RCHAN_OK : RCHAN_CLOSED) &&
        status != RCHAN_FAILED)
        return false;
    counts.ends++;
    EACH_ROW(row)
    REQUIRE(row->entry->stage != ask->stage || row->commit > ask->commits_before ||
                (status == RCHAN_FAILED && (row->attempts || model.deaths)),
            "an end is shown, but that of item %d is not committed", serial_of(row->entry));
    return true;
}

/* The inputs, and the closes. */

static void close_channel(struct node *node, enum stage stage) {
    send_ask(ask_new(node, stage, NULL),
             (struct message){.code = QUEUE_CLOSE, QUEUE_FIELDS(.close = {RCHAN_CLOSED})});
}

static void close_first(struct node *node, void *unused) {
    (void)unused;
    close_channel(node, FIRST);
}

static void put_inputs(void);

static void after_inputs(struct ask *ask) {
    if (ask->request.status == RCHAN_IO)
        return;
    if (ask->request.reply) {
        union queue_fields fields = queue_fields_of(ask->request.reply);
        inputs_put += (int)fields.inputs.stored;
        counts.matched_inputs += fields.inputs.left_out;
    }
    for (int i = 0; i < inputs_put; i++) {
        int copies = 0;
        for (int j = 0; j <= i; j++)
            copies += model.inputs[j] == model.inputs[i];
        REQUIRE(model.inputs[i]->added >= copies,
                "the put of input %d is acknowledged, but is not committed",
                serial_of(model.inputs[i]));
    }
    put_inputs();
}

static void put_inputs(void) {
    rchan_value *values[MAX_INPUTS];
    if (inputs_put == model.input_count) {
        schedule(below(1 << below(9)), model.script, close_first, NULL);
        return;
    }
    int count = 1 + below(model.input_count - inputs_put);
    for (int i = 0; i < count; i++)
        values[i] = entry_pack(model.inputs[inputs_put + i]);
    struct ask *ask = ask_new(model.script, FIRST, after_inputs);
    send_ask(ask, (struct message){.code = OPERATION_PUT,
                                   QUEUE_FIELDS(.inputs = {.are_inputs = 1}),
                                   .values = values,
                                   .value_count = count});
    perhaps_time_out(ask);
}

/* Jobs. */

static void after_lease(struct ask *ask);

/* `wait_ms` is the owner's advice, or 0. */
static void ask_for_lease(struct node *node, enum stage stage, int wait_ms) {
    struct ask *ask = ask_new(node, stage, after_lease);
    send_ask(ask, (struct message){
                      .code = QUEUE_LEASE,
                      QUEUE_FIELDS(.take = {one_in(2) ? 1 : 1 + below(MAX_BATCH),
                                            .timing = wait_ms ? TAKE_ASKS_AGAIN : TAKE_MAY_WAIT})});
    if (wait_ms)
        schedule(wait_ms, node, cancel, ask);
    else
        perhaps_time_out(ask);
}

static void after_failure(struct ask *ask) {
    if (ask->request.status)
        return;
    for (int i = 0; ask->request.code == QUEUE_GIVE_UP && i < ask->lease.count; i++) {
        counts.jobs_given_up++;
        REQUIRE(ask->lease.jobs[i]->set_aside,
                "giving up job %d is acknowledged, but is not committed",
                serial_of(ask->lease.jobs[i]));
    }
    ask_for_lease(ask->node, ask->stage, 0);
}

static void fail_jobs(struct node *node, struct held_lease lease, int code) {
    struct ask *ask = ask_new(node, lease.stage, after_failure);
    ask->lease = lease;
    for (int i = 0; i < lease.count; i++)
        lease.jobs[i]->failures++;
    send_ask(ask, (struct message){.code = code, QUEUE_FIELDS(.lease = {lease.number})});
}

static void end_lease(struct node *node, void *last);

static void after_finish(struct ask *ask) {
    rchan_status status = ask->request.status;
    check_puts(ask, status ? 0 : ask->count);
    if (status == RCHAN_TIMEOUT)
        end_lease(ask->node, ask);
    if (status == RCHAN_CLOSED)
        fail_jobs(ask->node, ask->lease, QUEUE_RETURN);
    if (status)
        return;
    for (int i = 0; i < ask->finished; i++)
        check_removed(ask->lease.jobs[i]);
    counts.replies += ask->request.code == QUEUE_REPLY;
    counts.keeps += ask->request.code == QUEUE_KEEP;
    counts.lease_puts += ask->count - (ask->request.code == QUEUE_REPLY);
    ask_for_lease(ask->node, ask->lease.stage, 0);
}

/* Finishes some of a lease's jobs, each with one result, and sometimes puts a new job beside them.
 * The values are laid out as queue.h describes. */
static void finish_jobs(struct node *node, struct held_lease lease) {
    struct reference *const *channels = model.channels[node->id];
    struct object_id jobs = channels[lease.stage]->id, ids[MAX_VALUES];
    rchan_value *values[MAX_VALUES];
    bool is_reply = lease.count == 1 && !one_in(4);
    struct ask *ask = ask_new(node, lease.stage + is_reply, after_finish);
    struct message message = {
        .code = is_reply ? QUEUE_REPLY : QUEUE_DONE,
        QUEUE_FIELDS(.lease = {lease.number, jobs.creator, (int64_t)jobs.sequence}),
        .values = values};
    ask->lease = lease;
    ask->finished = lease.count;
    if (lease.count > 1 && one_in(2)) {
        ask->finished = below(lease.count);
        message.code = QUEUE_KEEP;
        message.raw = (union queue_fields){.keep = {lease.number, ask->finished}}.raw;
    }
    ask->count = ask->finished + (ask->finished && one_in(8));
    ask->items = &model.entries[model.entry_count];
    for (int i = 0; i < ask->count; i++) {
        struct entry *item = entry_new(lease.stage + (i < ask->finished), 0);
        item->job = i < ask->finished ? lease.jobs[i] : NULL;
        item->first = ask->items;
        ids[i] = channels[item->stage]->id;
        values[message.value_count++] = entry_pack(item);
    }
    if (ask->count > is_reply)
        REQUIRE(!rchan_bytes_new(&values[message.value_count++], ids + is_reply,
                                 (ask->count - is_reply) * sizeof *ids),
                "no memory");
    send_ask(ask, message);
    perhaps_time_out(ask);
}

/* `last` is the request that got the lease, or that failed to finish it. */
static void end_lease(struct node *node, void *last) {
    struct held_lease lease = ((const struct ask *)last)->lease;
    if (!model.is_last_run && one_in(6))
        fail_jobs(node, lease, one_in(3) ? QUEUE_GIVE_UP : QUEUE_RETURN);
    else
        finish_jobs(node, lease);
}

static void start_jobs(struct ask *ask, const struct message *grant) {
    union queue_fields fields = queue_fields_of(grant);
    ask->lease = (struct held_lease){ask->stage, fields.grant.number, (int)grant->value_count};
    for (int i = 0; i < ask->lease.count; i++) {
        struct entry *job = ask->lease.jobs[i] = check_shown(grant->values[i], ask->stage);
        REQUIRE(job->stored > job->set_aside, "job %d is leased, but the store has no such job",
                serial_of(job));
        REQUIRE(i || fields.grant.attempt <= 1 + job->failures + model.deaths,
                "job %d has an attempt counted that this run did not make", serial_of(job));
    }
    schedule(below(1 << below(7)), ask->node, end_lease, ask);
}

static void after_lease(struct ask *ask) {
    const struct message *reply = ask->request.reply;
    if (reply && queue_fields_of(reply).grant.number)
        start_jobs(ask, reply);
    else if (reply)
        ask_for_lease(ask->node, ask->stage, (int)queue_fields_of(reply).advice.wait_ms);
    else if (ask->request.status == RCHAN_TIMEOUT)
        ask_for_lease(ask->node, ask->stage, 0);
    else if (check_end(ask) && ask->node == model.script)
        close_channel(ask->node, ask->stage + 1);
}

/* Results. */

static void take_results(struct node *node);

static void note_taken(const rchan_value *value) {
    counts.takes++;
    check_removed(check_shown(value, RESULTS));
}

static void after_take(struct ask *ask) {
    const struct message *reply = ask->request.reply;
    for (size_t i = 0; reply && i < reply->value_count; i++)
        note_taken(reply->values[i]);
    if (reply || ask->request.status == RCHAN_TIMEOUT)
        take_results(ask->node);
    else if (check_end(ask) && ask->node == model.script)
        model.has_ended = true;
}

/* The master first tries to take without a request, as rchan_take does. */
static void take_results(struct node *node) {
    RCHAN_AUTO rchan_value *value = NULL;
    if (node == MASTER_NODE)
        LOCKED (node)
            value = queue_try_take(
                core, object_find_created(core, model.channels[MASTER][RESULTS]->id), NULL);
    if (value)
        note_taken(value);
    struct ask *ask = ask_new(node, RESULTS, after_take);
    ask->count = 1 + below(MAX_BATCH);
    send_ask(ask, (struct message){.code = QUEUE_TAKE, QUEUE_FIELDS(.take = {ask->count})});
    perhaps_time_out(ask);
}

/* The other requests. */

static void after_put(struct ask *ask) {
    const struct message *reply = ask->request.reply;
    bool is_put_back = ask->request.code == QUEUE_PUT_BACK;
    int64_t stored = !reply ? 0 : is_put_back ? ask->count : reply->put.stored;
    check_puts(ask, stored);
    *(is_put_back ? &counts.items_put_back : &counts.puts) += stored;
}

static void put(struct node *node, enum stage stage, int code) {
    rchan_value *values[MAX_BATCH];
    struct ask *ask = ask_new(node, stage, after_put);
    ask->count = 1 + below(MAX_BATCH);
    ask->items = &model.entries[model.entry_count];
    for (int i = 0; i < ask->count; i++) {
        struct entry *item = entry_new(stage, node->id);
        item->is_put_back = code == QUEUE_PUT_BACK;
        item->first = item->is_put_back ? ask->items : NULL;
        values[i] = entry_pack(item);
    }
    send_ask(ask, (struct message){.code = code, .values = values, .value_count = ask->count});
    perhaps_time_out(ask);
}

static void put_pipelined(struct node *node, enum stage stage) {
    struct pipelined *stream = &streams[node->id][stage];
    if (!stream->pipeline)
        LOCKED (node)
            stream->pipeline =
                retained(pipeline_new(core, model.channels[node->id][stage]->use, node->threads));
    struct pipeline *pipeline = stream->pipeline;
    REQUIRE(pipeline, "no memory");
    for (int count = 1 + below(MAX_BURST); count > 0 && !pipeline->refusal; count--) {
        stream->items[stream->count] = entry_new(stage, node->id);
        RCHAN_AUTO rchan_value *value = entry_pack(stream->items[stream->count++]);
        pipeline->window = MAX_STREAM;
        LOCKED (node)
            if (!pipeline_put_directly(core, pipeline, value))
                pipeline_put(core, pipeline, value);
    }
}

void script_check_streams(const struct node *node) {
    for (enum stage stage = FIRST; stage < STAGES; stage++) {
        struct pipelined *stream = &streams[node->id][stage];
        while (stream->pipeline && stream->checked < stream->pipeline->stored) {
            counts.pipelined_items++;
            check_stored(stream->items[stream->checked++]);
        }
    }
}

static void after_look(struct ask *ask) {
    if (ask->request.code != OPERATION_FETCH)
        check_end(ask);
    else if (ask->request.reply)
        check_shown(ask->request.reply->value, ask->stage);
}

static void look(struct node *node, enum stage stage, int code) {
    struct ask *ask = ask_new(node, stage, after_look);
    send_ask(ask, (struct message){.code = code});
    time_out(ask);
}

static void take_extra_step(struct node *node) {
    static const int looks[] = {OPERATION_FETCH, QUEUE_JOIN, QUEUE_AWAIT_END};
    enum stage stage = below(STAGES);
    if (one_in(4))
        put_pipelined(node, stage);
    else if (one_in(2))
        put(node, stage, one_in(3) ? QUEUE_PUT_BACK : OPERATION_PUT);
    else
        look(node, stage, looks[below(3)]);
}

/* Outcomes. */

static void check_status(const struct ask *ask) {
    rchan_status status = ask->request.status;
    counts.timeouts += status == RCHAN_TIMEOUT;
    counts.failed_requests += status == RCHAN_IO;
    REQUIRE(!status || status == RCHAN_TIMEOUT || status == RCHAN_CLOSED ||
                status == RCHAN_FAILED || (status == RCHAN_IO && model.journal.failure) ||
                (status == RCHAN_INVALID && ask->request.code == OPERATION_FETCH),
            "a request of %d fails: %s", ask->node->id,
            ask->request.error ? ask->request.error : rchan_status_name(status));
}

static void note_unanswered(const struct ask *ask) {
    model.may_be_lost += ask->request.code == QUEUE_TAKE ? ask->count : 0;
    counts.unanswered_finishes += ask->lease.count && MASTER_NODE->exited;
}

void script_handle_completions(void) {
    while (ended) {
        struct ask *ask = ended;
        ended = ask->next_ended;
        if (ask->node->exited) {
            note_unanswered(ask);
            request_clear(&ask->request);
            continue;
        }
        check_status(ask);
        if (ask->then)
            ask->then(ask);
        request_clear(&ask->request);
        if (extra_steps && one_in(4)) {
            extra_steps--;
            take_extra_step(ask->node);
        }
    }
}

/* The start and the end of a run. */

static void create_channel(enum stage stage) {
    static const int64_t capacities[] = {0, 1, 3, INT64_MAX, INT64_MAX};
    RCHAN_AUTO rchan_value *any_type = NULL;
    REQUIRE(!rchan_pack(&any_type, "a"), "no memory");
    LOCKED (MASTER_NODE) {
        struct reference *channel = reference_first(core, RCHAN_KIND_CHANNEL, MASTER);
        model.channels[MASTER][stage] = channel;
        request_start(core, &ask_new(MASTER_NODE, stage, NULL)->request,
                      &(struct message){MESSAGE_CREATE, .object = channel->id,
                                        QUEUE_FIELDS(.create = {capacities[below(5)]}),
                                        .text = QUEUE_KIND, .value = any_type, .to = MASTER});
    }
    store_attach(stage);
    send_ask(
        ask_new(MASTER_NODE, stage, NULL),
        (struct message){.code = QUEUE_LEASE_LIMIT, QUEUE_FIELDS(.lease_limit = {1 + below(3)})});
}

void script_set_up(void) {
    struct reference **channels = model.channels[MASTER];
    RCHAN_AUTO rchan_value *args = NULL;
    ask_count = inputs_put = extra_steps = 0;
    for (enum stage stage = FIRST; stage < STAGES; stage++)
        create_channel(stage);
    REQUIRE(!rchan_pack(&args, (rchan_channel *)channels[FIRST], (rchan_channel *)channels[SECOND],
                        (rchan_channel *)channels[RESULTS]),
            "no memory");
    for (int id = MASTER + 1; id <= world.last_id; id++)
        LOCKED (MASTER_NODE)
            core_queue_copy(core, id,
                            (struct message){MESSAGE_CALL, .code = CALL_DETACHED, .value = args});
    run_until_quiet();
}

void script_receive_channels(struct node *node, struct message *call) {
    for (enum stage stage = FIRST; stage < STAGES; stage++)
        model.channels[node->id][stage] = retained(call->value->attachments[stage]);
    message_free(call);
}

/* Checks that a reply has just the stored items that are set aside, or just the others. */
static void check_rows_are(const struct ask *ask, bool are_set_aside) {
    const struct message *reply = ask->request.reply;
    size_t length = reply ? reply->value_count : 0;
    size_t count = 0;
    EACH_ROW(row) {
        if (row->entry->stage != ask->stage || (row->attempts != 0) != are_set_aside)
            continue;
        REQUIRE(count < length && entry_of(reply->values[count]) == row->entry,
                "item %d is not restored to its place", serial_of(row->entry));
        count++;
    }
    REQUIRE(count == length, "an item is restored that the store does not have");
}

static void after_listing(struct ask *ask) { check_rows_are(ask, true); }

/* It gives the items back in a way that counts no attempt. */
static void after_leasing_all(struct ask *ask) {
    check_rows_are(ask, false);
    if (!ask->request.reply)
        return;
    union queue_fields fields = queue_fields_of(ask->request.reply);
    REQUIRE(fields.grant.attempt == 1, "a restored item has an attempt counted");
    send_ask(ask_new(MASTER_NODE, ask->stage, NULL),
             (struct message){.code = QUEUE_KEEP, QUEUE_FIELDS(.keep = {fields.grant.number, 0})});
}

/* A lease moves the items out of the item buffer, so half of the runs go without it. */
void script_check_restored(void) {
    for (enum stage stage = FIRST; stage < STAGES; stage++) {
        send_ask(ask_new(MASTER_NODE, stage, after_listing),
                 (struct message){.code = QUEUE_SET_ASIDE});
        if (one_in(2))
            continue;
        struct ask *ask = ask_new(MASTER_NODE, stage, after_leasing_all);
        send_ask(ask, (struct message){.code = QUEUE_LEASE, QUEUE_FIELDS(.take = {MAX_ROWS})});
        cancel(MASTER_NODE, ask);
    }
    run_until_quiet();
}

static void start_process(struct node *node, void *unused) {
    (void)unused;
    if (node == model.script)
        put_inputs();
    ask_for_lease(node, FIRST, 0);
    ask_for_lease(node, SECOND, 0);
    if (node == model.script || one_in(3))
        take_results(node);
}

/* An item that is put back after its channel has ended is left for the next run. So the last run
 * takes no extra step. */
void script_start(void) {
    extra_steps = model.is_last_run ? 0 : below(MAX_EXTRA_STEPS + 1);
    EACH_NODE (node)
        schedule(below(1 << below(7)), node, start_process, NULL);
}

void script_exit(struct node *node) {
    script_handle_completions();
    script_check_streams(node);
    LOCKED (node)
        putter_finish(core, node->threads);
    for (enum stage stage = FIRST; stage < STAGES; stage++) {
        struct pipelined *stream = &streams[node->id][stage];
        rchan_release(stream->pipeline);
        stream->pipeline = NULL;
        stream->count = stream->checked = 0;
        rchan_release(model.channels[node->id][stage]);
    }
}
