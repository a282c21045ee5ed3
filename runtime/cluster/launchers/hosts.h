/* Lists of hosts, as users write them in --hosts or in a host file. These functions need no lock.
 *
 * Hosts are separated by commas or newlines. Each is [N*][USER@]NAME[:PORT] [slots=N], and a NAME
 * may have Slurm's ranges, as in node[01-04,07]. A host's slots are the number of workers that it
 * should get. If a host is named twice, its slots are added together. */
#pragma once

#include <rchan/launch.h>

/* Start with it zeroed. Each host's `workers` field holds its slots until hosts_distribute. */
struct hosts {
    rchan_host *at;
    size_t count;
};

/* Fails with RCHAN_INVALID if the text is malformed, or names no host with a slot. `source` names
 * the text in error messages. Clear the list afterwards, even if this fails. */
rchan_status hosts_parse(struct hosts *hosts, const char *text, size_t size, const char *source);

/* Returns the total of all the hosts' slots. */
int hosts_slots(const struct hosts *hosts);

/* Sets how many of `workers` each host gets, and removes the hosts that get none. Workers go in
 * turn to each host that has a free slot, and when all are full the slots are used again. The first
 * `skipped` turns are passed over, because earlier launches have had them. */
void hosts_distribute(struct hosts *hosts, int skipped, int workers);

/* Gives the hosts as one word: "a:2,b:1" with `colons`, and otherwise "a,a,b". Fails if a host has
 * a user or a port. The caller releases *out, even after a failure. */
rchan_status hosts_join(const char **out, const struct hosts *hosts, bool colons);

void hosts_clear(struct hosts *hosts);
#define HOSTS_AUTO __attribute__((cleanup(hosts_clear)))
