/* What this machine and this build can do for a load. It needs no rchan_init. */
#ifndef RCHAN_DOCTOR_H
#define RCHAN_DOCTOR_H

#include <rchan/load.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Gives the map that `rchan doctor --json` prints. `path` is a source, or a folder that may be
 * empty. Of the load's options it heeds `device` and `io`; either set of options may be NULL.
 * It may open cuFile, which can take a second. RCHAN_NOT_FOUND, RCHAN_INVALID. */
rchan_status rchan_doctor(rchan_value **out, const char *path, const rchan_source_options *source,
                          const rchan_load_options *load);
rchan_status rchan_doctor_sized(rchan_value **out, const char *path,
                                const rchan_source_options *source, const rchan_load_options *load,
                                size_t load_size);
#define rchan_doctor(...) rchan_doctor_sized(__VA_ARGS__, sizeof(rchan_load_options))

#ifdef __cplusplus
}
#endif
#endif
