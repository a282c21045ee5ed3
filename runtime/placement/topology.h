/* The machine as hwloc describes it, read once. Any thread may call this. */
#pragma once

#include <rchan/placement.h>

#include <hwloc.h>

struct machine {
    rchan_topology topology;
    hwloc_topology_t hwloc;
};

rchan_status machine_get(const struct machine **out);

/* RCHAN_NOT_FOUND unless the machine has that node. */
rchan_status machine_check_node(const struct machine *machine, int node);
