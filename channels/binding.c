#include "channels/binding.h"

#include "runtime/core/references.h"
#include "runtime/core/requests.h"

#include <utlist.h>

struct binding {
    struct request wait;
    struct reference *call;
    struct object *channel;
    channel_closer *close;
    struct binding **list;
    struct binding *prev, *next;
};

static void binding_free(struct binding *binding) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(*binding->list, binding);
    request_clear(&binding->wait);
    rchan_release(binding->call);
    free(binding);
}

static void on_source_ended(struct core *core, struct request *wait) {
    struct binding *binding = (struct binding *)wait;
    rchan_status status = wait->reply ? (rchan_status)wait->reply->numbers[0] : wait->status;
    bool last = *binding->list == binding && !binding->next;
    if (status && status != RCHAN_CLOSED)
        binding->close(core, binding->channel, status == RCHAN_DIED ? RCHAN_DIED : RCHAN_FAILED,
                       wait->reply ? wait->reply->text : wait->error);
    else if (last)
        binding->close(core, binding->channel, RCHAN_CLOSED, NULL);
    binding_free(binding);
}

/* Only a failure can end a wait at once, so the channel cannot end cleanly before all
 * are listed. */
void bindings_add(struct core *core, struct binding **list, struct object *channel,
                  channel_closer *close, struct message *message) {
    for (size_t i = 0; i < message->value_count; i++) {
        const rchan_value *future = message->values[i];
        if (future->attachment_count != 1 || !is_reference(future->attachments[0]))
            continue;
        struct binding *binding = malloc(sizeof *binding);
        if (!binding) {
            core_halt_without_memory(core);
            break;
        }
        struct reference *call = handle_share(future->attachments[0]);
        *binding =
            (struct binding){{.complete = on_source_ended}, call, channel, close, list, NULL, NULL};
        DL_APPEND(*list, binding);
        request_start(core, &binding->wait,
                      &(struct message){MESSAGE_OPERATE, .code = (int)message->numbers[0],
                                        .object = call->id, .to = call->id.owner});
    }
    if (!*list)
        close(core, channel, RCHAN_CLOSED, NULL);
    reply_value(core, message, NULL);
}

void bindings_abandon(struct core *core, struct binding **list) {
    for (struct binding *binding = *list, *next = NULL; binding; binding = next) {
        next = binding->next;
        request_abandon(core, &binding->wait);
        binding_free(binding);
    }
}
