/* The flags that say how workers are started. Each is passed to rchan_init through the variable of
 * the same name: --launch-timeout sets RCHAN_LAUNCH_TIMEOUT, and so on. */
#pragma once

#include "cli/command.h"

enum { LAUNCH_FLAG_COUNT = 10 };

/* clang-format off */
#define NETWORK_FLAGS(cluster_help)                                                                \
    {"cluster", "FILE", cluster_help},                                                             \
    {"listen", "INTERFACE", "where to listen: an interface, an address, a subnet, or any"},        \
    {"ports", "LO-HI", "the ports to listen on (default any)"},                                    \
    {"encrypt", "on|off", "encrypt the traffic between hosts (default on)"}

#define LAUNCH_FLAGS                                                                               \
    {"launcher", "NAME", "local, ssh, srun, mpirun or join (default local; ssh with hosts)"},      \
    {"hosts", "A,B", "the hosts, such as '4*a,me@b:2222,node[01-04]'"},                            \
    {"hostfile", "FILE", "a file of such hosts, one on each line"},                                \
    {"launch-flags", "WORDS", "flags for the launcher, such as '-F my_ssh_config'"},               \
    {"launch-timeout", "SECONDS", "time for workers to join (default 60; 0 for no limit)"},        \
    NETWORK_FLAGS("write a cluster file, with which workers and guests can join"),                 \
    {"pin", "none|cores|nodes", "bind each worker to cores or to a NUMA node (default none)"}
/* clang-format on */

/* These check the flags of LAUNCH_FLAGS or NETWORK_FLAGS, and set the variable of each one that was
 * given. `first` is the index of the first of those flags in the command's table. */
void export_launch_flags(const struct arguments *arguments, int first);
void export_network_flags(const struct arguments *arguments, int first);

/* Sets RCHAN_WORKERS to the value of --workers. Without that flag, the variable is set to "auto"
 * unless it has a value already. */
void export_workers(const struct arguments *arguments, int flag);

/* Returns the number that --workers gives, or -1 if the flag is absent or "auto". A wrong value is
 * a usage error. */
int flag_workers(const struct arguments *arguments, int flag);

/* Whether the variables ask rchan_init to start workers, or name hosts or a launcher that is not
 * the local one. */
bool launch_is_asked_for(void);

/* Whether RCHAN_SERVING names the same file as RCHAN_CLUSTER. `rchan serve` sets it so for its
 * script, and `rchan work` for its commands. */
bool is_in_served_script(void);

/* Whether RCHAN_CLUSTER names a file that exists, and is not that of RCHAN_SERVING. */
bool is_for_another_cluster(void);
