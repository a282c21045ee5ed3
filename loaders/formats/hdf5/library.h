/* The lock around libhdf5, and helpers for its errors and ids. */
#pragma once

#include <rchan/status.h>

#include <hdf5.h>

/* LOCK_LIBRARY holds the lock until the end of the scope. Meanwhile it turns off libhdf5's printing
 * of errors, and this struct keeps the setting to restore. */
struct saved_printer {
    H5E_auto2_t printer;
    void *printer_context;
};

struct saved_printer library_lock(void);
void library_unlock(const struct saved_printer *saved);
#define LOCK_LIBRARY \
    __attribute__((cleanup(library_unlock), unused)) struct saved_printer saved = library_lock()

/* Fails with RCHAN_IO and libhdf5's reason. Call it directly after the call that failed, because
 * the next call clears that reason. */
rchan_status fail_library(const char *action);

static inline void id_release(const hid_t *id) {
    if (*id > 0)
        H5Idec_ref(*id);
}
#define ID_AUTO __attribute__((cleanup(id_release)))
