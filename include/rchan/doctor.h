/* A report on what this machine and this build can do for a load. It does not need rchan_init. */
#ifndef RCHAN_DOCTOR_H
#define RCHAN_DOCTOR_H

#include <rchan/load.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Gives the map that `rchan doctor --json` prints. `path` is a source, or any folder, even an empty
 * one. Either set of options may be NULL. Of the load's options, only `device` and `io` are used.
 * The call may open cuFile, which can take a second.
 *
 * Gives RCHAN_NOT_FOUND if the path does not exist, and RCHAN_INVALID if an option is bad. */
rchan_status rchan_doctor(rchan_value **out, const char *path, const rchan_source_options *source,
                          const rchan_load_options *load);
rchan_status rchan_doctor_sized(rchan_value **out, const char *path,
                                const rchan_source_options *source, const rchan_load_options *load,
                                size_t source_size, size_t load_size);
#define rchan_doctor(...) \
    rchan_doctor_sized(__VA_ARGS__, sizeof(rchan_source_options), sizeof(rchan_load_options))

#ifdef __cplusplus
}
#endif
#endif
