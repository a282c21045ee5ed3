#include "runtime/core/pipeline.h"

#include "runtime/core/describe.h"
#include "runtime/core/objects.h"

#include <inttypes.h>
#include <sys/param.h>

/* The window also ends at this many bytes, although it always admits one item. */
enum { WINDOW_BYTES = 8 << 20 };

/* The buffer is sent once it has this many bytes, or this fraction of the window's items. An item
 * that is larger than SMALL_ITEM_BYTES, or has handles, is a batch by itself. */
enum { BATCH_BYTES = 32 << 10, BATCHES_PER_WINDOW = 4, SMALL_ITEM_BYTES = 4 << 10 };

struct batch_request {
    struct request request;
    struct pipeline *pipeline;
    int64_t first, count;
    size_t bytes;
};

static void pipeline_destroy(void *handle) {
    struct pipeline *pipeline = handle;
    free(pipeline->unsent.bytes);
    rchan_release(pipeline->error);
}

struct pipeline *pipeline_new(struct core *core, struct use *channel, struct putter *putter) {
    struct pipeline *pipeline = handle_new(HANDLE_PRIVATE, sizeof *pipeline, 0, pipeline_destroy);
    if (!pipeline)
        return NULL;
    *pipeline = (struct pipeline){channel->id, ++core->last_pipeline, channel, putter};
    LL_APPEND2(channel->pipelines, pipeline, sibling);
    DL_APPEND(core->pipelines, pipeline);
    return pipeline;
}

struct message pipeline_request(const struct pipeline *pipeline, int operation) {
    int64_t first = pipeline->sent - pipeline->direct;
    return (struct message){MESSAGE_OPERATE, .code = operation, .object = pipeline->channel,
                            .put = {.pipeline = pipeline->number, .first = first},
                            .to = pipeline->channel.owner};
}

/* Refusals. */

/* The batches behind a refused one are refused too, and their answers can come first. */
void pipeline_refuse(struct pipeline *pipeline, int64_t first, rchan_status status,
                     const char *error) {
    if (pipeline->refusal && pipeline->refused_batch < first)
        return;
    rchan_release(pipeline->error);
    pipeline->refusal = status;
    pipeline->error = retained(error);
    pipeline->refused_batch = first;
    pipeline->bytes -= pipeline->unsent.size;
    pipeline->unsent.size = 0;
    pipeline->sent = pipeline->put;
}

void pipeline_resume(struct pipeline *pipeline) {
    ASSERT(!pipeline->batches && !pipeline->bytes);
    pipeline->refusal = RCHAN_OK;
    pipeline->heard = HEARD_BY_NOBODY;
    pipeline->put = pipeline->sent = pipeline->stored;
}

/* Sending, and the answers. */

static void send_buffer(struct core *core, struct pipeline *pipeline);

static void on_answer(struct core *core, struct request *request) {
    struct batch_request *batch = (struct batch_request *)request;
    struct pipeline *pipeline = batch->pipeline;
    pipeline->batches--;
    pipeline->bytes -= batch->bytes;
    pipeline->stored +=
        request->status ? MAX(MIN(request->stored, batch->count - 1), 0) : batch->count;
    if (request->status)
        pipeline_refuse(pipeline, batch->first, request->status, request->error);
    else
        pipeline->window = request->reply->put.window;
    request_clear(request);
    free(batch);
    while (pipeline->watchers) {
        struct request *watching = pipeline->watchers->request;
        pipeline->watchers = pipeline->watchers->next;
        watching->complete(core, watching);
    }
    if (!pipeline->batches)
        send_buffer(core, pipeline);
    if (!pipeline->batches && pipeline->use)
        references_delete_if_unused(core, pipeline->use);
}

/* Sends the items that have not left, which `value` holds. It is NULL if memory ran out. If the
 * owner is gone, the request completes before this returns. */
static void send_batch(struct core *core, struct pipeline *pipeline, int operation,
                       const rchan_value *value, size_t bytes) {
    struct batch_request *batch = value ? malloc(sizeof *batch) : NULL;
    if (!batch) {
        pipeline->bytes -= bytes;
        pipeline_refuse(pipeline, pipeline->sent, RCHAN_NO_MEMORY, NULL);
        return;
    }
    struct message put = pipeline_request(pipeline, operation);
    put.value = (rchan_value *)value;
    *batch = (struct batch_request){
        {.complete = on_answer}, pipeline, pipeline->sent, pipeline->put - pipeline->sent, bytes};
    pipeline->sent = pipeline->put;
    pipeline->batches++;
    request_start(core, &batch->request, &put);
}

static void write_buffer(struct writer *writer, const void *subject) {
    const struct pipeline *pipeline = subject;
    write_list_start(writer, pipeline->put - pipeline->sent);
    write_value(writer, &(rchan_value){pipeline->unsent.bytes, pipeline->unsent.size});
}

static void send_buffer(struct core *core, struct pipeline *pipeline) {
    RCHAN_AUTO rchan_value *list = NULL;
    size_t bytes = pipeline->unsent.size;
    if (!bytes)
        return;
    value_build(&list, write_buffer, pipeline);
    pipeline->unsent.size = 0;
    send_batch(core, pipeline, OPERATION_PUT_LIST, list, bytes);
}

void pipelines_send(struct core *core, const struct use *channel) {
    for (struct pipeline *pipeline = channel->pipelines, *next = NULL; pipeline; pipeline = next) {
        next = pipeline->sibling;
        send_buffer(core, pipeline);
    }
}

bool pipeline_has_room(const struct pipeline *pipeline) {
    return pipeline->put - pipeline->stored < pipeline->window && pipeline->bytes < WINDOW_BYTES;
}

static bool add_to_buffer(struct buffer *unsent, const rchan_value *item) {
    return !item->attachment_count && item->size <= SMALL_ITEM_BYTES &&
           buffer_append(unsent, item->bytes, item->size);
}

void pipeline_put(struct core *core, struct pipeline *pipeline, const rchan_value *item) {
    ASSERT(!pipeline->refusal && pipeline->use);
    if (pipeline->batches && add_to_buffer(&pipeline->unsent, item)) {
        pipeline->put++;
        pipeline->bytes += item->size;
        if (pipeline->unsent.size >= BATCH_BYTES ||
            (pipeline->put - pipeline->sent) * BATCHES_PER_WINDOW >= pipeline->window)
            send_buffer(core, pipeline);
        return;
    }
    send_buffer(core, pipeline);
    if (pipeline->refusal)
        return;
    size_t bytes = value_footprint(item);
    pipeline->put++;
    pipeline->bytes += bytes;
    send_batch(core, pipeline, OPERATION_PUT, item, bytes);
}

void pipeline_count_stored(struct pipeline *pipeline, const struct message *reply) {
    ASSERT(pipeline->stored == pipeline->put);
    pipeline->stored = pipeline->sent = ++pipeline->put;
    pipeline->window = reply->put.window;
}

bool pipeline_put_directly(struct core *core, struct pipeline *pipeline, const rchan_value *item) {
    if (pipeline->channel.owner != core->id || pipeline->batches)
        return false;
    struct object *object = object_find_created(core, pipeline->channel);
    if (!object || !object->kind->try_put || !object->kind->try_put(core, object, item))
        return false;
    pipeline->stored = pipeline->sent = ++pipeline->put;
    pipeline->direct++;
    return true;
}

/* The end of a pipeline. */

static void report_unheard(struct core *core, const struct pipeline *pipeline) {
    const char *cause = pipeline->error ? pipeline->error : rchan_status_name(pipeline->refusal);
    RCHAN_AUTO const char *error =
        text_format("a channel stored only the first %" PRId64 " of %" PRId64
                    " items that process %d pipelined, and no flush heard why: %s",
                    pipeline->stored, pipeline->put, core->id, cause);
    if (pipeline->heard == HEARD_BY_NOBODY)
        core_queue_copy(core, MASTER, (struct message){MESSAGE_LOG_ERROR, .text = error});
    if (pipeline->putter && !pipeline->putter->unheard)
        *pipeline->putter = (struct putter){pipeline->refusal, retained(error), pipeline->channel};
}

static bool is_needed(const struct pipeline *pipeline) {
    bool has_news = pipeline->refusal && pipeline->heard == HEARD_BY_NOBODY;
    return pipeline->batches || (pipeline->use->handles && (pipeline->putter || has_news));
}

void pipelines_end_idle(struct core *core, struct use *channel) {
    for (struct pipeline **at = &channel->pipelines; *at;) {
        struct pipeline *pipeline = *at;
        if (is_needed(pipeline)) {
            at = &pipeline->sibling;
            continue;
        }
        ASSERT(!pipeline->unsent.size && !pipeline->watchers);
        if (pipeline->refusal && pipeline->heard != HEARD_BY_PUTTER)
            report_unheard(core, pipeline);
        core_queue_copy(core, channel->id.owner,
                        pipeline_request(pipeline, OPERATION_END_PIPELINE));
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
        DL_DELETE(core->pipelines, pipeline);
        *at = pipeline->sibling;
        pipeline->use = NULL;
        pipeline->putter = NULL;
        rchan_release(pipeline);
    }
}

void putter_finish(struct core *core, struct putter *putter) {
    for (struct pipeline *pipeline = core->pipelines, *next = NULL; pipeline; pipeline = next) {
        next = pipeline->next;
        if (pipeline->putter != putter)
            continue;
        pipeline->putter = NULL;
        references_delete_if_unused(core, pipeline->use);
    }
    rchan_release(putter->unheard_error);
    *putter = (struct putter){0};
}
