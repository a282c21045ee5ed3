/* What went wrong where no caller would hear of it. It is printed on the master's stderr. */
#pragma once

#include "runtime/core/message.h"

/* From any process, without the core's lock. */
void complain(const char *sentence);

/* On the master: takes a MESSAGE_COMPLAINT, for a thread that can afford to wait for stderr. */
void error_log_print(struct message *complaint);
