/* The owner's side of a pool: which workers are in it, and which of them are busy. pool.h tells the
 * life of a call. Every function here but pool_destroy runs under the core's lock. */
#include "channels/parallel/pool.h"
#include "channels/support.h"

/* The only wait queue, for the requests that wait for an idle worker. */
enum { TAKERS };

struct pool_member {
    struct pool_member *prev, *next;
    int id;
    int taker;                 /* the process that it is assigned to, or 0 while it is idle */
    int64_t serial;            /* of its latest assignment */
    int64_t earlier_serial;    /* of an assignment before that one which has not ended, or 0 */
    rchan_value *state_object; /* NULL until the worker has sent one */
};

struct pool {
    struct pool_member *members; /* of the idle ones, the one that has been idle longest is first */
    size_t count;
    bool follows_cluster; /* it gains each worker that joins */
    int fallback;         /* the process that is a member only until a worker joins, or 0 */
    int64_t last_serial;
    int64_t version; /* it rises when a member comes or goes, or a reservation begins or ends */
    int64_t told_version; /* every waiting take that watches the members knows this one */
    rchan_value *state;
    const char *exit_reason; /* of the latest member to go */
};

static struct pool_member *find_member(const struct pool *pool, int id) {
    struct pool_member *member = NULL;
    DL_SEARCH_SCALAR(pool->members, member, id, id);
    return member;
}

/* Adds a process, unless it is a member already. If it is gone, this adds its replacement instead,
 * if it has one. */
static void add_member(struct core *core, struct pool *pool, int id) {
    struct member_status process = owner_member(core, id);
    while (process.replacement) {
        id = process.replacement;
        process = owner_member(core, id);
    }
    if (process.state == MEMBER_GONE || find_member(pool, id))
        return;
    struct pool_member *member = calloc(1, sizeof *member);
    if (!member) {
        owner_out_of_memory(core);
        return;
    }
    member->id = id;
    DL_APPEND(pool->members, member);
    pool->count++;
    pool->version++;
}

static void remove_member(struct pool *pool, struct pool_member *member) {
    ASSERT(pool->members && pool->count > 0);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(pool->members, member);
    pool->count--;
    pool->version++;
    rchan_release(member->state_object);
    free(member);
}

static bool is_reserved(const struct pool_member *member) {
    return member->taker && !member->serial;
}

static int compare_integers(const void *a, const void *b) {
    int64_t left = ((const rchan_item *)a)->as.integer;
    int64_t right = ((const rchan_item *)b)->as.integer;
    return (left > right) - (left < right);
}

static rchan_status list_members(rchan_value **out, const struct pool *pool, bool with_reserved) {
    RCHAN_AUTO rchan_item *ids = NULL;
    TRY(rchan_handle_new((void **)&ids, pool->count * sizeof *ids, NULL));
    size_t count = 0;
    for (const struct pool_member *member = pool->members; member; member = member->next)
        if (with_reserved || !is_reserved(member))
            ids[count++] = RCHAN_ITEM(member->id);
    qsort(ids, count, sizeof *ids, compare_integers);
    return rchan_list_new(out, ids, count);
}

static void reply_members(struct core *core, const struct pool *pool, struct message *request) {
    RCHAN_AUTO rchan_value *ids = NULL;
    request->raw = (union pool_fields){.members = {0, pool->version}}.raw;
    if (list_members(&ids, pool, request->code == POOL_LIST))
        owner_fail(core, request, RCHAN_NO_MEMORY, NULL);
    else
        reply_value(core, request, ids);
}

static void assign(struct core *core, struct pool *pool, struct pool_member *member,
                   struct message *taker) {
    bool is_reservation = pool_fields_of(taker).take.is_reservation;
    member->earlier_serial = member->taker ? member->serial : 0;
    member->taker = taker->from;
    member->serial = is_reservation ? 0 : ++pool->last_serial;
    pool->version += is_reservation;
    union pool_fields fields = {.assignment = {member->id, member->serial,
                                               member->state_object != NULL, (int64_t)pool->count}};
    const rchan_value *state = member->state_object ? member->state_object : pool->state;
    taker->raw = fields.raw;
    reply_value(core, taker, is_reservation ? NULL : state);
}

static bool avoids(const struct message *taker, int id) {
    if (!taker->value)
        return false;
    struct cursor cursor = cursor_of(taker->value);
    struct token token;
    cursor_next(&cursor, &token);
    for (size_t left = token.children; left; left--)
        if (cursor_next(&cursor, &token) && token.kind == RCHAN_KIND_INT && token.int64 == id)
            return true;
    return false;
}

static bool has_stale_members(const struct pool *pool, const struct message *taker) {
    union pool_fields fields = pool_fields_of(taker);
    return fields.take.watches_members && fields.take.members_version != pool->version;
}

static void tell_changed_members(struct core *core, struct object *object) {
    struct pool *pool = object->state;
    pool->told_version = pool->version;
    for (struct message *taker = object->wait_queues[TAKERS], *next = NULL; taker; taker = next) {
        next = taker->next;
        if (has_stale_members(pool, taker))
            reply_members(core, pool, object_unpark(object, TAKERS, taker));
    }
}

/* Gives an idle worker to the first taker that does not avoid it. */
static void offer(struct core *core, struct object *object, struct pool_member *member) {
    struct message *taker = object->wait_queues[TAKERS];
    while (taker && avoids(taker, member->id))
        taker = taker->next;
    if (taker)
        assign(core, object->state, member, object_unpark(object, TAKERS, taker));
}

/* Answers every taker that can be answered. A replacement is a member as soon as it has an id, so
 * that the pool is not taken for empty, but it is assigned only once it has joined. */
static void serve_takers(struct core *core, struct object *object) {
    struct pool *pool = object->state;
    struct message **takers = &object->wait_queues[TAKERS];
    for (struct pool_member *member = pool->members; member && *takers; member = member->next)
        if (!member->taker && owner_member(core, member->id).state == MEMBER_ALIVE)
            offer(core, object, member);
    if (pool->told_version != pool->version)
        tell_changed_members(core, object);
    while (!pool->members && *takers)
        owner_fail(core, object_unpark(object, TAKERS, *takers), RCHAN_DIED,
                   "no worker is left in the pool%s%s", pool->exit_reason ? ": " : "",
                   pool->exit_reason ? pool->exit_reason : "");
}

/* Gives a taker a second assignment of a worker that it has, if it asks for that and no other
 * taker is waiting. */
static void on_take(struct core *core, struct object *object, struct message *request) {
    struct pool *pool = object->state;
    struct pool_member *member = NULL;
    int64_t after_serial = pool_fields_of(request).take.after_serial;
    if (has_stale_members(pool, request)) {
        reply_members(core, pool, request);
        return;
    }
    object_park(object, TAKERS, request);
    serve_takers(core, object);
    if (after_serial && object->wait_queues[TAKERS] == request)
        DL_SEARCH_SCALAR(pool->members, member, serial, after_serial);
    if (member && member->taker == request->from)
        assign(core, pool, member, object_unpark(object, TAKERS, request));
}

static void set_idle(struct pool *pool, struct pool_member *member) {
    pool->version += is_reserved(member);
    member->taker = 0;
}

/* A second assignment ends before the first if it is given back unused. */
static void end_latest_assignment(struct pool *pool, struct pool_member *member) {
    if (member->earlier_serial) {
        member->serial = member->earlier_serial;
        member->earlier_serial = 0;
        return;
    }
    set_idle(pool, member);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(pool->members, member);
    DL_APPEND(pool->members, member);
}

/* Any process may end an assignment if it has the serial number, but only its taker may end a
 * reservation. A stale serial number is ignored, and so is a worker that has gone. */
static void on_return(struct core *core, struct pool *pool, struct message *request) {
    int id = (int)pool_fields_of(request).assignment.worker;
    int64_t serial = pool_fields_of(request).assignment.serial;
    struct pool_member *member = find_member(pool, id);
    if (member && request->value && !member->state_object)
        member->state_object = retained(request->value);
    if (member && member->serial == serial && (serial || member->taker == request->from)) {
        end_latest_assignment(pool, member);
    } else if (member && serial && member->earlier_serial == serial) {
        member->earlier_serial = 0;
    } else if (!serial && (member || owner_member(core, id).state != MEMBER_GONE)) {
        owner_fail(core, request, RCHAN_INVALID,
                   "this process has not taken that worker from the pool");
        return;
    }
    reply_value(core, request, NULL);
}

static void pool_operate(struct core *core, struct object *object, struct message *request) {
    struct pool *pool = object->state;
    switch (request->code) {
    case POOL_TAKE:
        on_take(core, object, request);
        break;
    case POOL_RETURN:
        on_return(core, pool, request);
        break;
    case POOL_ADD:
        add_member(core, pool, (int)pool_fields_of(request).add.worker);
        reply_value(core, request, NULL);
        break;
    case POOL_LIST:
        reply_members(core, pool, request);
        break;
    default:
        owner_fail(core, request, RCHAN_INVALID, "a pool has no such operation");
    }
    serve_takers(core, object);
}

static void on_worker_joined(struct core *core, struct pool *pool, int id) {
    add_member(core, pool, id);
    struct pool_member *fallback = pool->fallback ? find_member(pool, pool->fallback) : NULL;
    if (fallback)
        remove_member(pool, fallback);
    pool->fallback = 0;
}

static void on_process_gone(struct core *core, struct pool *pool, int id, const char *exit_reason) {
    struct pool_member *gone = find_member(pool, id);
    if (gone) {
        remove_member(pool, gone);
        add_member(core, pool, id); /* which adds its replacement */
        rchan_release(pool->exit_reason);
        pool->exit_reason = retained(exit_reason);
    }
    for (struct pool_member *member = pool->members; member; member = member->next)
        if (member->taker == id)
            set_idle(pool, member);
}

static void pool_on_member_change(struct core *core, struct object *object, int id) {
    struct pool *pool = object->state;
    struct member_status process = owner_member(core, id);
    if (process.state == MEMBER_GONE)
        on_process_gone(core, pool, id, process.exit_reason);
    else if (pool->follows_cluster && is_public(id))
        on_worker_joined(core, pool, id);
    serve_takers(core, object);
}

static void pool_destroy(void *state) {
    struct pool *pool = state;
    while (pool->members)
        remove_member(pool, pool->members);
    rchan_release(pool->state);
    rchan_release(pool->exit_reason);
    free(pool);
}

static struct object_kind pool_kind = {"pool", .operate = pool_operate,
                                       .on_member_change = pool_on_member_change,
                                       .destroy = pool_destroy};

__attribute__((constructor)) static void register_pool(void) {
    static const char *const names[MAX_OPERATION_CODES] = {
        [POOL_TAKE] = "pool_take", [POOL_RETURN] = "pool_return", [POOL_ADD] = "pool_add",
        [POOL_LIST] = "pool_list", [POOL_RUN] = "pool_run",
    };
    kind_register(&pool_kind, names);
}

rchan_pool *pool_create(struct core *core, const int *ids, size_t count, const rchan_value *state) {
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->state = retained(state);
    pool->version = 1;
    int workers[MAX_WORKERS];
    if (!ids) {
        count = owner_workers(core, workers);
        ids = workers;
        pool->follows_cluster = true;
        /* With no workers, the list has the master, or this process if it is not public. */
        if (ids[0] == MASTER || !is_public(ids[0]))
            pool->fallback = ids[0];
    }
    for (size_t i = 0; i < count; i++)
        add_member(core, pool, ids[i]);
    rchan_pool *proxy = owner_create(core, RCHAN_KIND_POOL, &pool_kind, pool);
    if (!proxy)
        pool_destroy(pool);
    return proxy;
}
