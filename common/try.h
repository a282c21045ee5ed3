/* The TRY macro, which every layer uses to pass a failure up to its caller. */
#pragma once

#include <rchan/status.h>

/* Runs `step`, and returns its status from the enclosing function unless that is RCHAN_OK. */
#define TRY(step)                     \
    do {                              \
        rchan_status tried_ = (step); \
        if (tried_)                   \
            return tried_;            \
    } while (0)
