/* `rchan put`: puts its arguments, or the lines of stdin, in a named channel.
 *
 * The command connects as a guest and opens the channel. It then parses items into a batch, and
 * sends the batch when it is full, after each read of stdin, and at the end. Sending waits while
 * the channel is full. With --close, it then closes the channel, with its own error if it had one.
 *
 * Unless --again is given, the items are inputs: a master with a journal leaves out those that an
 * earlier run has put.
 *
 * Arguments are all checked before any is put. Lines cannot be, so after a bad line the earlier
 * ones are in the channel, and the error gives the bad line's number.
 *
 * Everything runs on the main thread, so there are no locks. */
#include "cli/channels/items.h"
#include "cli/channels/lines.h"
#include "common/try.h"

#include <stdlib.h>
#include <string.h>

enum { NULLS, JSON, CAPACITY, CLOSE, AGAIN };
enum { BATCH = 8192 };

struct putter {
    rchan_channel *channel;
    const char *name;
    bool as_json, is_again;
    rchan_value *batch[BATCH]; /* items that are parsed and not yet sent */
    size_t batch_count;
    size_t items_put; /* It counts those that were left out too. */
    size_t items_added;
};

/* Puts the first items of the batch from the index `first` on, and gives how many. */
static rchan_status send_some(struct putter *putter, size_t first, size_t *moved) {
    rchan_value *const *items = putter->batch + first;
    size_t count = putter->batch_count - first;
    size_t added = 0;
    TRY(putter->is_again
            ? rchan_put_many(putter->channel, items, count, RCHAN_FOREVER, moved)
            : rchan_put_inputs(putter->channel, items, count, RCHAN_FOREVER, moved, &added));
    putter->items_put += *moved;
    putter->items_added += putter->is_again ? *moved : added;
    return RCHAN_OK;
}

/* Puts the batch in the channel. The batch is empty afterwards, even on failure. */
static rchan_status send_batch(struct putter *putter) {
    rchan_status status = RCHAN_OK;
    for (size_t sent = 0, moved = 0; !status && sent < putter->batch_count; sent += moved)
        status = send_some(putter, sent, &moved);
    while (putter->batch_count)
        rchan_release(putter->batch[--putter->batch_count]);
    if (status)
        return rchan_fail("cannot put in '%s', after %zu of these items: %s", putter->name,
                          putter->items_put, rchan_error());
    return RCHAN_OK;
}

static rchan_status send_if_full(struct putter *putter) {
    return putter->batch_count == BATCH ? send_batch(putter) : RCHAN_OK;
}

/* The batch must have room for the item. */
static rchan_status add_item(struct putter *putter, const char *text, size_t size) {
    TRY(item_parse(&putter->batch[putter->batch_count], text, size, putter->as_json));
    putter->batch_count++;
    return RCHAN_OK;
}

static rchan_status add_line(struct line_reader *reader, const char *text, size_t size) {
    struct putter *putter = reader->context;
    if (putter->as_json && is_blank(text, size))
        return RCHAN_OK;
    rchan_status status = add_item(putter, text, size);
    if (status && status != RCHAN_NO_MEMORY && putter->as_json)
        rchan_fail("%s; --json wants one whole value on each line, as `jq -c` writes them",
                   rchan_error());
    return status ? refuse_line(reader) : send_if_full(putter);
}

static rchan_status send_lines(void *putter) { return send_batch(putter); }

static rchan_status put_stdin(struct putter *putter, char terminator) {
    return read_lines(&(struct line_reader){terminator, "put", add_line, send_lines, putter});
}

static rchan_status put_words(struct putter *putter, const char *const *words) {
    for (; *words; words++) {
        TRY(add_item(putter, *words, strlen(*words)));
        TRY(send_if_full(putter));
    }
    return send_batch(putter);
}

static rchan_status check_json_words(const char *const *words) {
    for (; *words; words++) {
        RCHAN_AUTO rchan_value *item = NULL;
        if (item_parse(&item, *words, strlen(*words), true))
            return rchan_fail("nothing was put; '%s' was refused, because %s", *words,
                              rchan_error());
    }
    return RCHAN_OK;
}

static void report_left_out(const struct putter *putter) {
    size_t count = putter->items_put - putter->items_added;
    if (count)
        print_message("rchan: left out %zu of %zu item%s, because an earlier run put %s in '%s'; "
                      "--again adds such items too",
                      count, putter->items_put, putter->items_put == 1 ? "" : "s",
                      count == 1 ? "it" : "them", putter->name);
}

static rchan_status put(const struct arguments *arguments) {
    static struct putter putter;
    const char *const *items = arguments->words + 1;
    putter.name = arguments->words[0];
    char terminator = arguments->values[NULLS] ? '\0' : '\n';
    putter.as_json = arguments->values[JSON];
    putter.is_again = arguments->values[AGAIN];
    rchan_status status = putter.as_json ? check_json_words(items) : RCHAN_OK;
    if (status && !arguments->values[CLOSE])
        return status;
    TRY(open_with_capacity(&putter.channel, arguments, 0, CAPACITY));
    if (!status)
        status = *items ? put_words(&putter, items) : put_stdin(&putter, terminator);
    report_left_out(&putter);
    if (arguments->values[CLOSE])
        TRY(rchan_close(putter.channel, status ? rchan_error() : NULL));
    return status;
}

static int run(const struct arguments *arguments) { return exit_status(put(arguments)); }

const struct command put_command = {
    "put",
    "CHANNEL [ITEM...]",
    "Put items in a named channel",
    run,
    {
        NULL_FLAG,
        {"json", NULL, "each item is JSON; blank lines are skipped"},
        {"capacity", "N", "from now on, any put waits while the channel has N items"},
        {"close", NULL, "close the channel afterwards, with an error if this put failed"},
        {"again", NULL, "with a journal, add even the items that earlier runs have put"},
    },
    .details =
        "With no ITEM, each line of stdin is an item. A CR at the end of a line is dropped, and\n"
        "so is a byte order mark at the start of the input.\n"
        "If the master has a journal, an item that an earlier run put is left out, as often as it\n"
        "was put then. A put inside a job, or one that `rchan take` feeds, needs --again if its\n"
        "items can equal those that other jobs have put.",
    .example = "ls *.png | rchan put jobs --close",
};
