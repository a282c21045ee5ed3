/* Writes the output of `rchan map`, and keeps its progress bar below that on a terminal. Only one
 * thread uses it. */
#pragma once

#include "cli/map/held_output.h"

/* Returns whether there will be a bar. There is one if it is wanted and stderr is a terminal. */
bool screen_start(bool wants_bar);

/* It fails as write_until_signal does. */
output_writer screen_write;

/* From screen_gather until screen_flush, small writes to stdout are gathered into larger ones. Use
 * it for many results that are all at hand, as those from a journal are. */
void screen_gather(void);
rchan_status screen_flush(void);

/* Draws the bar, if that is due. `total` is -1 if it is not known, and `read` inputs are.
 * `stored` of the jobs that are done came from the journal, and took no time. */
void screen_draw(int64_t done, int64_t stored, int64_t failed, int64_t total, int64_t read);

void screen_erase(void);
