/* Reference-counted objects of your own. An object's state stays on the process that created it,
 * which is its owner. Its handle can be sent to any process. The state is destroyed when the last
 * holder releases the handle or dies. */
#ifndef RCHAN_OBJECT_H
#define RCHAN_OBJECT_H

#include <rchan/call.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A method, which rchan_object_call can run. */
typedef struct rchan_method {
    const char *name;
    rchan_function *function; /* runs on the owner as a remote call; its context is the state */
} rchan_method;

/* A type of object. A type is identified by its address and must outlive its objects, so make it
 * static. Every field except `name` may be NULL. */
typedef struct rchan_object_type {
    const char *name;
    const rchan_method *methods;       /* ends with a method whose name is NULL */
    void (*destroy)(void *state);      /* runs on one of rchan's threads, and may use rchan */
    size_t (*size)(const void *state); /* the bytes for `rchan status` to show; called once */
} rchan_object_type;

/* Creates an object that this process owns. It does not block. On success the object owns `state`,
 * and on failure the caller still does. */
rchan_status rchan_object_new(rchan_object **out, const rchan_object_type *type, void *state);

/* Gives the object's state, which is borrowed from the handle. Gives RCHAN_INVALID on any process
 * but the owner, and RCHAN_TYPE if the object is not of this type. */
rchan_status rchan_object_state(const rchan_object *object, const rchan_object_type *type,
                                void **out);

/* rchan_object_call(one OUT, rchan_object *object, const char *method, ITEMS) runs a method on the
 * object's owner. It waits and fails as rchan_remotecall_fetch does, and gives RCHAN_NOT_FOUND if
 * the type has no such method. */
#define rchan_object_call(one_out, object, ...) \
    rchan_object_call_items(RCHAN_ONE_OUT_(one_out), object, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_object_call_items(rchan_out out, rchan_object *object, const char *method,
                                     const rchan_item *items, size_t count);

/* Returns the id of the process that owns a channel, future, object or pool. Returns 0 for a future
 * that has been fetched, and for any other handle. It does not block. */
int rchan_owner(const void *handle);

#ifdef __cplusplus
}
#endif
#endif
