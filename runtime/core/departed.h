/* The guests that have left or died, and whose barrier has ended.
 *
 * A shell loop makes one guest for each command. Keeping a `struct peer` for each, and telling
 * every new member of each, would grow without bound. So departed guests are kept as ranges of ids.
 */
#pragma once

#include "runtime/core/core.h"

/* Returns a temporary record for a departed guest, which the next call overwrites. Returns NULL if
 * `id` is not a departed guest. */
struct peer *departed_find(struct core *core, int id);

/* Moves each guest whose barrier has ended from the table of peers into the ranges. */
void departed_collect(struct core *core);

/* The master packs the ranges for a new member, which unpacks them. NULL stands for no ranges. */
rchan_value *departed_pack(struct core *core);
void departed_unpack(struct core *core, const rchan_value *packed);

void departed_free(struct core *core);
