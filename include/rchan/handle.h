/* Handles, and their reference counts. A handle is a pointer to something that rchan has allocated,
 * such as a value, a channel or a text. Each has a count within this process, and is freed when
 * that count reaches zero. */
#ifndef RCHAN_HANDLE_H
#define RCHAN_HANDLE_H

#include <rchan/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These handle types are opaque. The calls on each type are in the header that is named after it,
 * except that those on futures are in call.h and channel.h. */
typedef struct rchan_value rchan_value;
typedef struct rchan_array rchan_array;
typedef struct rchan_segment rchan_segment;
typedef struct rchan_channel rchan_channel;
typedef struct rchan_future rchan_future;
typedef struct rchan_object rchan_object;
typedef struct rchan_pool rchan_pool;
typedef struct rchan_shared_array rchan_shared_array;
typedef struct rchan_lease rchan_lease;

/* rchan_retain adds one to a handle's count. rchan_release takes one away, and frees the handle if
 * that was the last. Both accept any type of handle and ignore NULL. Neither waits for another
 * process. */
void rchan_retain(const void *handle);
void rchan_release(const void *handle);

/* Releases the handle that is stored at `handle_address`, which is the address of a pointer
 * variable. The variable is not changed. RCHAN_AUTO calls this function. */
void rchan_release_at(const void *handle_address);

/* Marks a variable whose handle is released when the variable goes out of scope: `RCHAN_AUTO
 * rchan_value *value = NULL;` */
#define RCHAN_AUTO __attribute__((cleanup(rchan_release_at)))

/* Allocates `size` zeroed bytes as a handle of your own, with a count of 1. The last release calls
 * `destroy`, if that is not NULL, and then frees the bytes. The handle cannot be sent to another
 * process. To share state between processes, see object.h. */
rchan_status rchan_handle_new(void **out, size_t size, void (*destroy)(void *handle));

#ifdef __cplusplus
}
#endif
#endif
