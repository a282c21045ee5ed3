/* Versions and binary compatibility. A program keeps working with later releases of the library,
 * without being compiled again.
 *
 * To make that possible, most structs never change size. The exceptions, which can gain fields at
 * their end, are rchan_shard_file and the options of each call that has a second form whose name
 * ends in "_sized".
 *
 * Such a call's ordinary name is a macro, which passes the "_sized" form the size of the options as
 * the program was compiled. The library treats the fields beyond that size as zero. It gives
 * RCHAN_UNSUPPORTED if the options are larger than its own. There is also a plain function with the
 * ordinary name, which reads only the fields of release 0.1.0. A language binding, or code that
 * needs a function pointer, should use the "_sized" form. */
#ifndef RCHAN_VERSION_H
#define RCHAN_VERSION_H

#ifdef __cplusplus
extern "C" {
#endif

/* The release that these headers belong to. */
#define RCHAN_VERSION "0.1.0"

/* Returns the release of the library that is running, which may be later than RCHAN_VERSION. The
 * text is borrowed. */
const char *rchan_version(void);

#ifdef __cplusplus
}
#endif
#endif
