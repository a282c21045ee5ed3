/* The processes of the script of `rchan serve`, and how they are ended with it.
 *
 * The script stays in serve's process group, so that it can read the terminal and gets Ctrl-C. That
 * group may also hold serve's parent, so it is never signalled as a whole. The script's processes
 * are instead looked up in /proc. They are those in serve's session that are the script, or have
 * its value of SCRIPT_VARIABLE, or were left as orphans for serve to adopt, or descend from any of
 * those. */
#pragma once

#include <rchan/status.h>

#include <stdbool.h>
#include <sys/types.h>

/* Its value is different for each script. It is the path of a file that exists only once a `rchan
 * work` of the script has failed without closing its RESULTS; see work_failure.h. */
#define SCRIPT_VARIABLE "RCHAN_SCRIPT"

/* Starts a watchdog process, which ends the script's processes if this one dies before script_end.
 * Call it before any thread starts. */
rchan_status script_watch(void);

/* Returns the "NAME=value" of SCRIPT_VARIABLE, to be put in the script's environment. */
char *script_variable(const char *cluster_file);

/* Returns only the value. Call script_variable first. */
const char *script_value(void);

/* For a guest that has just connected. Fails if it is in the script of a serve that has ended, and
 * the cluster file is now a later master's. A script that is still dying could otherwise close that
 * master's channels, or put its inputs a second time. */
rchan_status script_check_master(void);

/* Returns where the script's id must be stored. The watchdog sees that place too. */
pid_t *script_pid(void);

/* Reaps the children that have exited, without waiting. Returns true, and gives the script's
 * status, if the script is among them. */
bool script_reap(int *wait_status);

/* Call it once the script has been reaped and the cluster has ended. It ends what the script left
 * running, and then the watchdog. If the script was not stopped, its processes first get some time
 * to finish, and those that it detached, as with nohup, are left alone. */
void script_end(bool was_stopped);
