/* A wrapper for NVIDIA's cuFile library (GPUDirect Storage), which reads files straight into GPU
 * memory. Any thread that has a current GPU may call these functions.
 *
 * A function that can fail returns NULL on success, and otherwise a message that stays valid until
 * the thread's next call. */
#pragma once

#include <rchan/io.h>

struct cufile_handle;

/* Loads the library without opening its driver, and gives its version, where 1150 means 1.15. */
const char *cufile_version(int *out);

/* The version of the nvidia-fs kernel module, or "" if the module is not loaded. */
struct nvidia_fs {
    char version[32];
};
struct nvidia_fs cufile_module(void);

/* Succeeds only if cuFile can read this file's storage straight into a GPU. */
const char *cufile_check_direct(int descriptor);

/* Registers a file with cuFile. The descriptor must stay open until cufile_deregister, which
 * accepts NULL. */
const char *cufile_register(struct cufile_handle **out, int descriptor);
void cufile_deregister(struct cufile_handle *handle);

/* Reads exactly `size` bytes into GPU memory. If `ask_path` is set and cuFile's statistics show
 * which path the bytes took, `*path` says so. Otherwise it is RCHAN_PATH_CUFILE_UNKNOWN. */
const char *cufile_read(struct cufile_handle *handle, char *to, size_t size, size_t offset,
                        bool ask_path, rchan_io_path *path);

/* Succeeds only if this release of cuFile has statistics that rchan can read. */
const char *cufile_check_stats(void);
