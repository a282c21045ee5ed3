/* What `rchan serve` and `rchan work` do because a journal has the work of an earlier run.
 *
 * serve then makes a channel of its own, the start-up channel, from which a work can tell that the
 * run resumes. Each work binds its RESULTS to that channel too, so that RESULTS stays open until
 * serve has closed it. That matters if several works fill one RESULTS: one whose jobs were all done
 * in an earlier run would otherwise close it before the others had started. Such a script has put
 * inputs in several channels, and only then does serve wait before it closes the start-up channel.
 */
#pragma once

#include <rchan/rchan.h>

/* For serve, once it is a master. It also names the channels whose jobs were given up. */
rchan_status resuming_begin(void);

/* For serve, which calls it several times a second. It does nothing without a journal. */
void resuming_close_if_due(void);

/* For serve, after its script has succeeded. If a work may have started too late, it names the
 * channels that still have items. It does nothing without a journal. */
void resuming_report_left(void);

/* For work. Binds its RESULTS if the run resumes, and says whether it does. */
rchan_status resuming_join(bool *resumes, rchan_channel *results);
