/* The tries that workers have begun and not yet ended. With them, the job log of `rchan map` has a
 * row even for a try whose worker died. Only one thread uses them. */
#pragma once

#include "cli/map/record.h"

/* Adds the row for a record to the job log, or for the start of a try, remembers that. If the
 * record shows that an earlier try of its job was lost, that gets its row first. `item` is the
 * record as it came. */
rchan_status log_try(const struct record *record, const rchan_value *item);

/* Adds the row for the try of this job that is still open, if there is one. */
rchan_status log_lost_try(int64_t number);
