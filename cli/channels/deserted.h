/* How `rchan serve` ends the waits that a failed `rchan work` of its script has left.
 *
 * A channel is deserted if every process that holds it is waiting on it. No running process can
 * then end those waits. A healthy work holds both its channels, so it keeps the waits of others
 * from counting, however slow its jobs are. */
#pragma once

/* Closes each channel that has been deserted for a while, if a failed work explains that, with the
 * error of that work. `script` is the value of SCRIPT_VARIABLE. Call it several times a second. It
 * asks the cluster nothing until a work has failed. */
void close_deserted_channels(const char *script);
