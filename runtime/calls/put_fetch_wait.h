/* What a channel's, a future's or an object's handle stands for. */
#pragma once

#include "runtime/values/future_proxy.h"

/* The reference, or a fetched future's outcome. Give it back with future_state_release. */
rchan_status proxy_read(struct future_state *out, const void *handle);
