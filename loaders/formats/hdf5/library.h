/* Taking turns at libhdf5, and what goes with each call of it. */
#pragma once

#include <rchan/status.h>

#include <hdf5.h>

/* While it lasts, this thread has the library, which prints no errors. */
struct turn {
    H5E_auto2_t printer;
    void *printer_context;
};

struct turn library_lock(void);
void library_unlock(const struct turn *turn);
#define LOCK_LIBRARY __attribute__((cleanup(library_unlock), unused)) struct turn turn = library_lock()

/* RCHAN_IO, with the library's reason. Call it straight after the call that failed. */
rchan_status fail_library(const char *action);

static inline void id_release(const hid_t *id) {
    if (*id > 0)
        H5Idec_ref(*id);
}
#define ID_AUTO __attribute__((cleanup(id_release)))
