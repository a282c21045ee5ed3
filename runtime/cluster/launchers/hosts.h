/* Lists of hosts, as people write them. It needs no lock.
 *
 * Hosts are separated by lines or commas. Each is [N*][USER@]NAME[:PORT] [slots=N], where a NAME
 * may have Slurm's ranges, as in node[01-04,07]. One that comes again adds to its slots. */
#pragma once

#include <rchan/launch.h>

/* It starts zeroed. A host's `workers` is its slots until they are dealt. */
struct hosts {
    rchan_host *at;
    size_t count;
};

/* `source` is what errors call the text. RCHAN_INVALID if it is bad, or names no host. */
rchan_status hosts_parse(struct hosts *hosts, const char *text, size_t size, const char *source);

int hosts_slots(const struct hosts *hosts);

/* Deals a worker to each host in turn that has a slot left, and starts again when all are full.
 * The first `skipped` go to nobody, and hosts that get none are dropped. */
void hosts_distribute(struct hosts *hosts, int skipped, int workers);

void hosts_clear(struct hosts *hosts);
#define HOSTS_AUTO __attribute__((cleanup(hosts_clear)))
