/* What the master's table of names asks of the journal. Both calls succeed at once if there is no
 * journal. Call them without the core's lock. */
#pragma once

#include <rchan/handle.h>

/* Journals a channel that is getting its name, if it is one that can be. */
rchan_status journal_add_name(const char *name, rchan_channel *channel);

/* Fails if a channel is journaled under the name, which must then stay. */
rchan_status journal_check_removal(const char *name);
