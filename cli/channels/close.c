/* `rchan close`: closes a named channel, cleanly or with an error. */
#include "cli/channels/items.h"

enum { ERROR };

static int run(const struct arguments *arguments) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    rchan_status status = open_channel(&channel, arguments, 0);
    return exit_status(status ? status : rchan_close(channel, arguments->values[ERROR]));
}

const struct command close_command = {
    "close",
    "CHANNEL",
    "Say that no more items will come",
    run,
    {{"error", "TEXT", "once the channel is empty, each take fails with this message"}},
    .details =
        "The items in the channel can still be taken. Closing a closed channel does nothing.",
    .example = "rchan close jobs",
};
