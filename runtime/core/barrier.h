/* The barrier after each death. barrier.c explains it. */
#pragma once

#include "runtime/core/core.h"

/* This process has just fenced the one whose death has this number. */
void barrier_enter(struct core *core, int64_t epoch);

void barrier_on_sync(struct core *core, const struct message *message);
void barrier_on_synced(struct core *core, const struct message *message);
void barrier_on_settled(struct core *core, const struct message *message);
void barrier_on_purge(struct core *core, const struct message *message);
