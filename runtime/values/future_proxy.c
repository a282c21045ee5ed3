#include "runtime/values/future_proxy.h"

#include <pthread.h>
#include <stdatomic.h>

struct rchan_future {
    atomic_bool is_known_ready;
    pthread_mutex_t mutex;
    struct future_state state;
};

void future_state_release(const struct future_state *state) {
    rchan_release(state->reference);
    rchan_release(state->value);
    rchan_release(state->error);
}

static void proxy_destroy(void *handle) {
    rchan_future *future = handle;
    future_state_release(&future->state);
    pthread_mutex_destroy(&future->mutex);
}

rchan_future *future_proxy_new(struct future_state state) {
    rchan_future *future = handle_new(HANDLE_FUTURE_PROXY, sizeof *future, 0, proxy_destroy);
    if (!future) {
        future_state_release(&state);
        return NULL;
    }
    pthread_mutex_init(&future->mutex, NULL);
    future->state = state;
    atomic_init(&future->is_known_ready, !state.reference);
    return future;
}

struct future_state future_proxy_read(rchan_future *future) {
    pthread_mutex_lock(&future->mutex);
    struct future_state state = future->state;
    rchan_retain(state.reference);
    rchan_retain(state.value);
    rchan_retain(state.error);
    pthread_mutex_unlock(&future->mutex);
    return state;
}

void future_proxy_resolve(rchan_future *future, struct future_state outcome) {
    struct future_state unwanted = outcome;
    pthread_mutex_lock(&future->mutex);
    if (future->state.reference) {
        unwanted = future->state;
        future->state = outcome;
    }
    pthread_mutex_unlock(&future->mutex);
    future_proxy_mark_ready(future);
    future_state_release(&unwanted);
}

void future_proxy_mark_ready(rchan_future *future) {
    atomic_store_explicit(&future->is_known_ready, true, memory_order_relaxed);
}

bool future_proxy_is_known_ready(const rchan_future *future) {
    return atomic_load_explicit(&future->is_known_ready, memory_order_relaxed);
}

static void write_state(struct writer *writer, const void *subject) {
    const struct future_state *state = subject;
    if (state->reference) {
        write_handle(writer, state->reference);
        return;
    }
    write_fetched_future(writer, state->status);
    if (state->status && state->value)
        write_list_start(writer, 2);
    if (state->status)
        write_text(&writer->packer, state->error);
    if (state->value)
        write_value(writer, state->value);
}

rchan_status future_state_pack(rchan_value **out, const struct future_state *state) {
    return value_build(out, write_state, state);
}

static rchan_future *unpack_failure(const rchan_value *value, struct cursor at,
                                    rchan_status status) {
    struct token token;
    cursor_next(&at, &token);
    bool has_value = token.kind == RCHAN_KIND_LIST && token.children == 2;
    if (has_value)
        cursor_next(&at, &token);
    if (token.kind != RCHAN_KIND_TEXT)
        return NULL;
    struct future_state state = {.status = status,
                                 .value = has_value ? value_slice(value, at) : NULL,
                                 .error = text_new(token.bytes, token.size)};
    if (state.error && (state.value || !has_value))
        return future_proxy_new(state);
    future_state_release(&state);
    return NULL;
}

rchan_future *future_proxy_unpack(const rchan_value *value, struct cursor at) {
    struct token token;
    cursor_next(&at, &token);
    struct future_state state = {.status = token.status};
    if (token.is_handle)
        state.reference = retained(value->attachments[at.attachment - 1]);
    else if (!state.status)
        state.value = value_slice(value, at);
    else
        return unpack_failure(value, at, state.status);
    return state.reference || state.value ? future_proxy_new(state) : NULL;
}
