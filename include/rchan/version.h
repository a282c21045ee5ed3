/* Versions. A program keeps working with later releases of the library, without being compiled
 * again. For that, a struct keeps its size for good, unless it is the options of a call that has a
 * twin whose name ends in "_sized", or is rchan_shard_file. Those can gain fields at their end.
 *
 * The call's name is then a macro, which passes the twin the size that the program was compiled
 * with. The library takes later fields as zero, and gives RCHAN_UNSUPPORTED for options that are
 * larger than its own. The plain function of that name reads only the fields of release 0.1.0, so
 * a binding, or a pointer to a function, should use the twin. */
#ifndef RCHAN_VERSION_H
#define RCHAN_VERSION_H

#ifdef __cplusplus
extern "C" {
#endif

/* The release that these headers belong to. */
#define RCHAN_VERSION "0.1.0"

/* The release of the library that is running, which may be later. It is borrowed. */
const char *rchan_version(void);

#ifdef __cplusplus
}
#endif
#endif
