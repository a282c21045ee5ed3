/* Ending in good order at SIGINT, SIGTERM or SIGHUP. The handler only notes the signal. The command
 * sees that in its waits, cleans up, and then raises the signal again, so that its parent sees how
 * it ended. */
#pragma once

#include <rchan/status.h>

#include <stdbool.h>
#include <stdint.h>

/* Catches those signals, except any that this process was started to ignore. From now on, a write
 * fails rather than raising SIGPIPE or SIGXFSZ. Programs that are started are not affected. */
void catch_signals(void);

/* Lets write_until_signal go on after a signal, until one call has waited this long for room. */
void keep_writing_after_signal(int timeout_ms);

/* Returns the signal that was caught, or 0. Any thread may call it. */
int caught_signal(void);

/* If a signal was caught, leaves the cluster and ends the process by that signal. */
void raise_caught_signal(void);

/* Writes the bytes to stdout or stderr, and counts them in *written. Returns RCHAN_CANCELLED at a
 * signal, or if the reader has gone. */
rchan_status write_until_signal(int descriptor, const char *bytes, size_t size, size_t *written);

/* A scheduler signals all the processes of a job, one after another. So a process that sees another
 * end by a signal waits this long for the same signal, before it takes that end for a real one. */
enum { SAME_SIGNAL_MS = 250 };

/* Slurm sends SIGCONT to all the processes of a job before it sends SIGTERM to any. While SIGCONT
 * is blocked it still continues this process, but stays pending for sigcont_deadline to see. Call
 * this before any thread starts. */
void block_sigcont(bool blocks);

/* Returns the time until which SIGTERM should be expected, which is in the past unless a SIGCONT
 * has just been seen. Any thread may call it. */
int64_t sigcont_deadline(void);
