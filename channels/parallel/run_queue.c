/* Every function here but run_queue_new runs under the core's lock. */
#include "channels/parallel/run_queue.h"

#include "channels/parallel/pool.h"
#include "channels/support.h"

/* The only wait queue, for the requests that have not started. */
enum { WAITING };

struct run_queue {
    struct request call;     /* this process's call to itself, which does the work of `running` */
    struct message *running; /* NULL while the queue is idle */
    struct object *object;   /* the queue holds a count on it while a request is running */
};

static void start_next(struct core *core, struct object *object) {
    struct run_queue *queue = object->state;
    if (queue->running || !object->wait_queues[WAITING])
        return;
    queue->running = object_unpark(object, WAITING, object->wait_queues[WAITING]);
    queue->object = retained(object);
    owner_call(core, &queue->call, object->id.owner, POOL_FUNCTION, queue->running->value);
}

/* The reply is queued before the next call starts. So a caller that has no reply to one request
 * can take it that the next has not started. */
static void on_call_ended(struct core *core, struct request *call) {
    struct run_queue *queue = (struct run_queue *)call;
    RCHAN_AUTO struct object *object = queue->object;
    if (call->reply)
        reply_value(core, queue->running, call->reply->value);
    else
        owner_fail(core, queue->running, call->status, call->error ? "%s" : NULL, call->error);
    request_clear(call);
    queue->running = NULL;
    start_next(core, object);
}

static void run_queue_operate(struct core *core, struct object *object, struct message *request) {
    if (request->code != POOL_RUN) {
        owner_fail(core, request, RCHAN_INVALID, "a run queue has no such operation");
        return;
    }
    object_park(object, WAITING, request);
    start_next(core, object);
}

static const struct object_kind run_queue_kind = {"run queue", .operate = run_queue_operate,
                                                  .destroy = free};

rchan_status run_queue_new(rchan_object **out) {
    struct run_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return fail_memory();
    *queue = (struct run_queue){.call = {.complete = on_call_ended}};
    struct core *core = owner_lock();
    *out = owner_create(core, RCHAN_KIND_OBJECT, &run_queue_kind, queue);
    owner_send_and_unlock(core);
    if (*out)
        return RCHAN_OK;
    free(queue);
    return fail_memory();
}
