/* A process's own part of a snapshot. An errand makes it, so it waits behind no call. */
#pragma once

#include "runtime/calls/callee.h"

/* It takes whether its caller is an observer, and gives JSON text. Besides what a snapshot shows,
 * that has "busy", and the messages "sent" to and "received" from all who are no observers. */
#define REPORT_FUNCTION SYSTEM_FUNCTION_PREFIX "report"
