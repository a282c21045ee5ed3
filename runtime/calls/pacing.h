/* Making a caller of rchan_remote_do wait for credit. */
#pragma once

#include <rchan/status.h>

/* As process_lock_for, once this process may send that one another detached call. */
rchan_status pacing_lock_for(int id);
