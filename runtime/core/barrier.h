/* The barrier after each death. barrier.c explains it. */
#pragma once

#include "runtime/core/core.h"

/* Starts this process's part of the barrier, just after it has heard of the death `epoch`. */
void barrier_enter(struct core *core, int64_t epoch);

void barrier_on_sync(struct core *core, const struct message *message);
void barrier_on_synced(struct core *core, const struct message *message);
void barrier_on_settled(struct core *core, const struct message *message);
void barrier_on_purge(struct core *core, const struct message *message);
