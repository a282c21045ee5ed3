/* The tries that workers have begun and not yet ended. With them, `rchan map` can log and name a
 * try whose worker died. Only one thread uses them. */
#pragma once

#include "cli/map/record.h"

/* Notes the start or the end of a try. If that shows that an earlier try of the job was lost, it
 * calls `on_lost` with a record of that try, as if it had failed and were not known to be the last.
 * `item` is the record as it came. */
rchan_status open_tries_note(const struct record *record, const rchan_value *item,
                             record_handler *on_lost, void *context);

/* Calls `on_lost` for every try that is still open. */
rchan_status open_tries_end(record_handler *on_lost, void *context);
