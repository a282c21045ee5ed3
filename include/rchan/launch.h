/* Launchers: how workers are started on other hosts. The launchers "ssh", "srun" and "mpirun" are
 * built on this header, and a program can register its own.
 *
 * A launcher only chooses the commands to run. Each command must run the request's script with `sh`
 * on some host, and must connect the script's stdin, stdout and stderr to its own. rchan writes the
 * cluster's secret to the command's stdin, forwards its output, and ends the command when its
 * workers are gone. */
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
    int workers;      /* how many workers to start there */
} rchan_host;

/* What a launcher is asked to start. It is borrowed until the launcher's `start` returns. */
typedef struct rchan_launch_request {
    int workers;             /* in total */
    const rchan_host *hosts; /* the hosts that get workers, if the user named any hosts */
    size_t host_count;
    const char *script;        /* the argument for sh -c */
    const char *quoted_script; /* the script quoted as one word, for a shell to read */
} rchan_launch_request;

/* A launcher. `name` and `start` are required, and both functions receive `context`. */
typedef struct rchan_launcher {
    const char *name;

    /* Calls rchan_launch_run until commands have been started for all the request's workers. It
     * must not add or remove workers itself. */
    rchan_status (*start)(const rchan_launch_request *request, void *context);

    /* Gives the number of workers to start when the user names neither a number nor hosts. If it is
     * NULL, that number is one for each core of this host, but no more than
     * rchan_cores_available(). */
    rchan_status (*count)(int *out, void *context);

    void *context;
} rchan_launcher;

/* Adds a launcher that rchan_launch can select by name. Call it before rchan_init. rchan keeps the
 * pointer, so make the launcher static. Gives RCHAN_INVALID if the name is in use, and RCHAN_LIMIT
 * if there are too many launchers. */
rchan_status rchan_launcher_register(const rchan_launcher *launcher);

/* Starts one command, and does not wait for it. Call it only from a launcher's `start`, with the
 * request that `start` received.
 *
 * The command must run the script `copies` times, and each copy starts `workers_each` workers.
 * `words` is the command's argument list, and ends with NULL. Its first word is looked up in the
 * PATH, and the user's flags are inserted after that word. `where` names the host or hosts in error
 * messages.
 *
 * Gives RCHAN_IO if the command cannot be started, and RCHAN_INVALID if it would start more workers
 * than the request has left. */
rchan_status rchan_launch_run(const rchan_launch_request *request, const char *const *words,
                              const char *where, int copies, int workers_each);

#ifdef __cplusplus
}
#endif
#endif
