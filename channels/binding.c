#include "channels/binding.h"

#include "channels/queue.h"
#include "channels/support.h"

struct binding {
    struct request wait; /* for the end of the source */
    const void *source;  /* the proxy for a call's future, or for another channel */
    struct object *channel;
    channel_closer *close;
    struct binding **list;
    struct binding *prev, *next;
};

static void binding_free(struct binding *binding) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(*binding->list, binding);
    request_clear(&binding->wait);
    rchan_release(binding->source);
    free(binding);
}

/* A future reports its call's failure within a successful reply. A channel that has ended fails the
 * request itself, with RCHAN_CLOSED if it ended cleanly. */
static void on_source_ended(struct core *core, struct request *wait) {
    struct binding *binding = (struct binding *)wait;
    rchan_status status = wait->reply ? (rchan_status)wait->reply->outcome.status : wait->status;
    const char *error = wait->reply ? wait->reply->text : wait->error;
    bool is_last = *binding->list == binding && !binding->next;
    if (status && status != RCHAN_CLOSED)
        binding->close(core, binding->channel, status == RCHAN_DIED ? RCHAN_DIED : RCHAN_FAILED,
                       error);
    else if (is_last)
        binding->close(core, binding->channel, RCHAN_CLOSED, NULL);
    binding_free(binding);
}

/* Returns the future or the channel that a value holds, or NULL if it holds anything else. */
static const void *source_in(const rchan_value *value) {
    const void *source = value->attachment_count == 1 ? value->attachments[0] : NULL;
    return has_type(source, RCHAN_KIND_FUTURE) || has_type(source, RCHAN_KIND_CHANNEL) ? source
                                                                                       : NULL;
}

/* A wait can end within owner_request only by failing. So no binding is mistaken for the last one,
 * and closes the channel cleanly, while others have yet to be listed. */
void bindings_add(struct core *core, struct binding **list, struct object *channel,
                  channel_closer *close, struct message *request) {
    int operation = (int)queue_fields_of(request).bind.operation;
    for (size_t i = 0; i < request->value_count; i++) {
        const void *source = source_in(request->values[i]);
        if (!source)
            continue;
        struct binding *binding = malloc(sizeof *binding);
        if (!binding) {
            owner_out_of_memory(core);
            break;
        }
        *binding =
            (struct binding){{.complete = on_source_ended}, retained(source), channel, close, list};
        DL_APPEND(*list, binding);
        owner_request(core, &binding->wait, proxy_id(source), operation);
    }
    if (!*list)
        close(core, channel, RCHAN_CLOSED, NULL);
    reply_value(core, request, NULL);
}

void bindings_abandon(struct core *core, struct binding **list) {
    for (struct binding *binding = *list, *next = NULL; binding; binding = next) {
        next = binding->next;
        request_abandon(core, &binding->wait);
        binding_free(binding);
    }
}
