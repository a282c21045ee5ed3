/* Reading a custom channel with a key. */
#include "channels/channel.h"
#include "runtime/base/error.h"
#include "runtime/values/pattern.h"

#include <rchan/custom_channel.h>

static rchan_status ask_with_key(rchan_channel *channel, rchan_item key, struct message draft,
                                 int timeout_ms, enum patience patience, struct message **reply) {
    RCHAN_AUTO rchan_value *packed = NULL;
    rchan_status status = rchan_pack_items(&packed, &key, 1);
    draft.value = packed;
    return status ? status : channel_ask(channel, draft, timeout_ms, patience, reply);
}

static rchan_status read_item(int operation, rchan_channel *channel, rchan_item key, int timeout_ms,
                              const rchan_out *outs, size_t count) {
    struct pattern pattern;
    MESSAGE_AUTO struct message *reply = NULL;
    struct message draft = {.code = operation, .text = pattern.letters};
    rchan_status status = pattern_of_outs(&pattern, outs, count);
    if (status ||
        (status = ask_with_key(channel, key, draft, timeout_ms,
                               operation == QUEUE_TAKE ? TIMEOUT_BY_OWNER : GIVE_UP, &reply)))
        return status;
    return rchan_unpack_outs(reply->value, outs, count);
}

rchan_status rchan_take_key_outs(rchan_channel *channel, rchan_item key, int timeout_ms,
                                 const rchan_out *outs, size_t count) {
    return read_item(QUEUE_TAKE, channel, key, timeout_ms, outs, count);
}

rchan_status rchan_fetch_key_outs(rchan_channel *channel, rchan_item key, int timeout_ms,
                                  const rchan_out *outs, size_t count) {
    return read_item(OPERATION_FETCH, channel, key, timeout_ms, outs, count);
}

rchan_status rchan_wait_key_item(rchan_channel *channel, rchan_item key, int timeout_ms) {
    return ask_with_key(channel, key, (struct message){.code = OPERATION_WAIT}, timeout_ms, GIVE_UP,
                        NULL);
}

rchan_status rchan_isready_key_item(rchan_channel *channel, rchan_item key, bool *out) {
    MESSAGE_AUTO struct message *reply = NULL;
    if (!out)
        return fail_null("out");
    rchan_status status = ask_with_key(channel, key, (struct message){.code = OPERATION_ISREADY},
                                       RCHAN_FOREVER, NEVER_WAITS, &reply);
    if (!status)
        *out = reply->numbers[0];
    return status;
}
