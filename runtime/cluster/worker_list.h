/* The master's records of its workers and guests, which the core's lock guards. */
#pragma once

#include "runtime/base/child_state.h"
#include "runtime/cluster/child.h"

/* Of a worker that is the child of a keeper (remote/keeper.c), and not of the master. */
struct remote {
    int ticket;            /* of the launcher's command that brings it; or 0 if it came by itself */
    struct keeper *keeper; /* once that has reported */
    bool is_stopped, is_computing; /* as last reported */
    bool is_doomed;                /* it is to be killed, or with no keeper given up */
    char fate[EXIT_REASON_CAPACITY];      /* why it was given up */
    bool is_awaited;               /* a launch has counted it */
};

/* Listed from when it has an id until its last output has been passed on. */
struct worker {
    struct worker *prev, *next;
    int id, rank;
    int threads;
    rchan_pin pin;
    bool replace_dead;
    uint64_t machine;
    char host[256];
    bool is_remote;
    bool is_guest; /* remote, never ready, and its own keeper; it is shut out, not killed */
    struct remote remote;
    struct child child;
    pid_t pid; /* 0 before it is spawned, and once it is reaped */
    bool has_replay, listens;
    int quarrels;     /* times that it could not reach a worker, or be reached */
    bool ready;       /* it has joined, and run the replayed calls */
    int false_starts; /* of a successor: those before it that died before they were ready */
    bool asked_to_leave;
    char verdict[256]; /* why the master has killed it, or "" */
};

extern struct worker *workers;

/* An eventfd, once there can be remote workers. It is written when one is doomed. */
extern int workers_doom_signal;

/* All but the first two want the lock held. */

/* Takes the lock, unless this is a worker, which may not do `action`. */
rchan_status lock_as_master(const char *action);

/* Kills a worker that is accused, so that it can have no more effect. Its death is declared as any
 * other is, once it has exited. */
void workers_judge(const struct message *accusation);

struct worker *worker_find(int id);

/* Takes a worker off the list, and frees it. */
void worker_delist(struct worker *worker);

/* False if there is nothing to kill. */
bool worker_kill(struct worker *worker);

void worker_ask_to_leave(struct worker *worker);

/* Asks these workers, or with NULL all, to leave, kills them at the timeout, and waits until they
 * are gone. It lets go of the lock, and returns the id of one that had to be killed, or 0. */
int workers_remove_and_unlock(const int *ids, size_t count, int timeout_ms);
