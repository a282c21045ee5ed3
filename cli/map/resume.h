/* Matches the inputs of `rchan map` with the results that earlier runs left in its journal.
 *
 * 1. resume_start reads a hash of each row's input. The results themselves stay in the file.
 * 2. The thread that reads the inputs calls resume_match for each. An input that has a stored
 *    success does not become a job. It joins a batch, which goes into the results channel as one
 *    item of bytes.
 * 3. The thread that prints takes that item, and gets the batch's records from resume_read_batch.
 * 4. Once every input has been matched, resume_read_unmatched gives the successes that are left. */
#pragma once

#include "cli/map/record.h"
#include "cli/map/sweep.h"

/* Opens the journal, and reads its rows. Call it before rchan_init. `colsep` is "" if there is
 * none. The other arguments are those of result_table_open. `sweep` must last until the process
 * ends. */
rchan_status resume_start(bool *was_used, const struct sweep *sweep, const char *path,
                          const char *colsep, bool is_forced);

/* Gives the id of the row that the job is to fill, or 0 if the job's result is stored already.
 * Fails if the command uses {#}, and the inputs are not in their earlier places. */
rchan_status resume_match(int64_t *row, int64_t number, const rchan_value *input,
                          const rchan_value *columns);

/* Puts the current batch into the results channel, unless it is empty. */
rchan_status resume_flush(void);

rchan_status resume_read_batch(const rchan_value *batch, record_handler *on_record, void *context);

/* The results are numbered on from `last_number`, unless the command uses {#}. */
rchan_status resume_read_unmatched(int64_t last_number, record_handler *on_record, void *context);
