/* Launchers: how workers are started on other hosts. "ssh", "srun" and "mpirun" are built on this
 * header, and a program can register its own.
 *
 * A launcher only says which commands to run. Each must run the request's script with `sh`
 * somewhere, and connect the script's stdin, stdout and stderr to its own. rchan writes the
 * cluster's secret to that stdin, passes on the output, and ends the command when its workers have
 * gone. */
#ifndef RCHAN_LAUNCH_H
#define RCHAN_LAUNCH_H

#include <rchan/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A host that the user named. */
typedef struct rchan_host {
    const char *name;
    const char *user; /* or NULL */
    int port;         /* or 0 */
    int workers;      /* its share */
} rchan_host;

/* It is borrowed until `start` returns. */
typedef struct rchan_launch_request {
    int workers;
    const rchan_host *hosts; /* those of the user's that have a share, if they named any */
    size_t host_count;
    const char *script;        /* for sh -c */
    const char *quoted_script; /* the same as one word, for a command that a shell will read */
} rchan_launch_request;

typedef struct rchan_launcher {
    const char *name;

    /* Calls rchan_launch_run until every worker is provided for. It must not add or remove workers
     * itself. */
    rchan_status (*start)(const rchan_launch_request *request, void *context);

    /* How many workers to start if the user gives neither a number nor hosts. With NULL, one for
     * each core of this host, but no more than rchan_cores_available(). */
    rchan_status (*count)(int *out, void *context);

    void *context;
} rchan_launcher;

/* Call it before rchan_init. The launcher is borrowed for good: make it static. RCHAN_INVALID if
 * the name is taken. */
rchan_status rchan_launcher_register(const rchan_launcher *launcher);

/* From `start`: starts a command, and does not wait for it. It is to run the script `copies` times,
 * and each copy becomes `workers_each` workers. `words` ends with NULL; the first is looked for in
 * the PATH, and the user's flags are put after it. `where` names the host or hosts in errors.
 * RCHAN_IO if it cannot be started. */
rchan_status rchan_launch_run(const rchan_launch_request *request, const char *const *words,
                              const char *where, int copies, int workers_each);

#ifdef __cplusplus
}
#endif
#endif
