#include "runtime/calls/everywhere.h"

#include "abi/sized.h"
#include "runtime/base/error.h"
#include "runtime/core/members.h"
#include "runtime/calls/calls.h"
#include "runtime/calls/fan_out.h"
#include "runtime/driver/driver.h"
#include "runtime/calls/replay.h"

#include <utlist.h>

struct replay {
    struct replay *prev, *next;
    rchan_value *call; /* the function's name and its arguments */
};

static struct replay *replays; /* under the core's lock */

static void write_replays(struct writer *writer, const void *subject) {
    const struct replay *replay = NULL;
    size_t count = 0;
    DL_COUNT((const struct replay *)subject, replay, count);
    msgpack_pack_array(&writer->packer, count);
    for (replay = subject; replay; replay = replay->next)
        write_value(writer, replay->call);
}

rchan_status replays_send(rchan_future **out, int id) {
    RCHAN_AUTO rchan_value *calls = NULL;
    rchan_status status = replays ? value_build(&calls, write_replays, replays) : RCHAN_OK;
    return status || !calls ? status : call_send(out, id, REPLAY_FUNCTION, calls);
}

static void forget(struct replay *replay) {
    core_lock(&process.core);
    DL_DELETE(replays, replay);
    core_unlock(&process.core);
    rchan_release(replay->call);
    free(replay);
}

/* Under one lock, so that each worker, even one that is still starting, gets either the call or its
 * replay. */
static rchan_status call_and_record(struct fan **out, struct replay **recorded,
                                    const char *function, rchan_value *args) {
    RCHAN_AUTO rchan_value *call = NULL;
    rchan_status status = rchan_pack(&call, function, args);
    if (status || (status = process_lock()))
        return status;
    struct replay *replay = malloc(sizeof *replay);
    status = replay ? fan_new(out, table_count(&process.core.peers)) : fail_memory();
    TABLE_EACH (struct peer, peer, &process.core.peers) {
        if (status || peer->state == PEER_GONE)
            continue;
        struct branch *branch = &(*out)->branches[(*out)->count++];
        branch->id = peer->id;
        status = call_send(&branch->call, peer->id, function, args);
    }
    if (replay) {
        replay->call = handle_share(call);
        DL_APPEND(replays, replay);
    }
    *recorded = replay;
    core_unlock(&process.core);
    return status;
}

static rchan_status call_each(struct fan **out, const rchan_everywhere_options *options,
                              const char *function, const rchan_value *args) {
    int all[MAX_WORKERS + 1];
    const int *ids = options->ids ? options->ids : all;
    size_t count = options->ids ? options->count : rchan_procs(all, MAX_WORKERS + 1);
    rchan_status status = fan_new(out, count);
    for (size_t i = 0; !status && i < count; i++)
        fan_out_call(*out, ids[i], function, args);
    return status;
}

static bool only_died(const struct fan *fan) {
    bool any = false;
    for (size_t i = 0; fan && i < fan->count; i++) {
        if (fan->branches[i].status && fan->branches[i].status != RCHAN_DIED)
            return false;
        any = any || fan->branches[i].status;
    }
    return any;
}

rchan_status rchan_everywhere_with_sized(const char *function, const rchan_value *args,
                                         const rchan_everywhere_options *options,
                                         size_t options_size) {
    rchan_everywhere_options known;
    if (sized_read(&known, sizeof known, options, options_size))
        return RCHAN_UNSUPPORTED;
    options = &known;
    if (options->count && !options->ids)
        return fail_null("ids");
    if (options->replay && (options->ids || rchan_myid() != MASTER))
        return rchan_fail_with(RCHAN_INVALID,
                               "only the master can replay a call, and only one on every process");
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO struct fan *fan = NULL;
    struct replay *replay = NULL;
    rchan_status status =
        call_pack(&packed, function, (rchan_item[]){RCHAN_ITEM(args)}, args != NULL);
    if (!status)
        status = options->replay ? call_and_record(&fan, &replay, function, packed)
                                 : call_each(&fan, options, function, packed);
    if (!status)
        status = fan_finish(fan, function, false);
    if (status && replay && !only_died(fan))
        forget(replay);

    struct saved_error saved;
    error_save(&saved);
    for (size_t i = 0; fan && options->on_error && i < fan->count; i++) {
        const struct branch *branch = &fan->branches[i];
        if (branch->status)
            options->on_error(branch->id, branch->status, branch->error ? branch->error : "",
                              options->context);
    }
    error_restore(&saved, RCHAN_OK);
    return status;
}

rchan_status rchan_everywhere_items(const char *function, const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *args = NULL;
    rchan_status status = rchan_pack_items(&args, items, count);
    return status ? status : rchan_everywhere_with(function, args, NULL);
}
