#include "runtime/base/handle.h"

#include "runtime/base/error.h"
#include "runtime/base/free_lists.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct header {
    _Alignas(max_align_t) atomic_size_t count;
    void (*destroy)(void *handle);
    struct header *next_due;
    int type;
    bool is_deferred; /* under the core's lock */
    bool is_block;    /* it came from free_list_take */
};

static _Thread_local struct {
    struct header *due;
    bool is_deferring, is_running;
} destructors;

static struct header *header_of(const void *handle) { return (struct header *)handle - 1; }

static bool is_value_or_text(int type) { return type == HANDLE_VALUE || type == RCHAN_KIND_TEXT; }

void *handle_new(int type, size_t size, size_t spare, void (*destroy)(void *handle)) {
    if (size > PTRDIFF_MAX / 4 || spare > PTRDIFF_MAX / 4)
        return NULL;
    bool is_block =
        sizeof(struct header) + size + spare <= SMALL_BLOCK_BYTES && is_value_or_text(type);
    struct header *header =
        is_block ? free_list_take(SMALL_BLOCK) : malloc(sizeof *header + size + spare);
    if (!header)
        return NULL;
    *header = (struct header){
        .count = 1, .destroy = destroy, .type = type, .is_deferred = destroy, .is_block = is_block};
    return memset(header + 1, 0, size);
}

rchan_status rchan_handle_new(void **out, size_t size, void (*destroy)(void *handle)) {
    if (!out)
        return fail_null("out");
    void *handle = handle_new(HANDLE_PRIVATE, size, 0, destroy);
    if (!handle)
        return fail_memory();
    *out = handle;
    return RCHAN_OK;
}

int handle_type(const void *handle) { return handle ? header_of(handle)->type : -1; }

rchan_status handle_check(const void *handle, int type, const char *noun) {
    if (handle_type(handle) == type)
        return RCHAN_OK;
    if (noun)
        rchan_fail("%s is %s", noun, handle ? "another kind of handle" : "NULL");
    return RCHAN_INVALID;
}

void rchan_retain(const void *handle) {
    if (handle)
        atomic_fetch_add_explicit(&header_of(handle)->count, 1, memory_order_relaxed);
}

bool handle_revive(const void *handle) {
    size_t count = header_of(handle)->count;
    while (count && !atomic_compare_exchange_weak(&header_of(handle)->count, &count, count + 1))
        continue;
    return count;
}

static void destroy(struct header *header) {
    if (header->destroy)
        header->destroy(header + 1);
    if (header->is_block)
        free_list_give(SMALL_BLOCK, header);
    else
        free(header);
}

/* handle_revive is never used on a value or a text. So no other thread can raise their count from
 * 1, and their last holder can skip the atomic decrement. */
static bool is_sole_value(const struct header *header) {
    return is_value_or_text(header->type) &&
           atomic_load_explicit(&header->count, memory_order_acquire) == 1;
}

bool handle_is_sole(const void *handle) { return is_sole_value(header_of(handle)); }

void rchan_release(const void *handle) {
    if (!handle)
        return;
    struct header *header = header_of(handle);
    if (!is_sole_value(header) &&
        atomic_fetch_sub_explicit(&header->count, 1, memory_order_acq_rel) > 1)
        return;
    if (header->is_deferred && destructors.is_deferring) {
        header->next_due = destructors.due;
        destructors.due = header;
    } else {
        destroy(header);
    }
}

void rchan_release_at(const void *handle_address) {
    const void *handle = NULL;
    if (handle_address)
        memcpy(&handle, handle_address, sizeof handle);
    rchan_release(handle);
}

void handle_never_defer(void *handle) { header_of(handle)->is_deferred = false; }

void handle_defer_destructors(void) { destructors.is_deferring = true; }

bool handle_stop_deferring(void) {
    destructors.is_deferring = false;
    return destructors.due;
}

/* A destructor can take the lock and make more destructors due. The outermost call runs them all,
 * so a long chain of objects that hold each other does not use up the stack. */
void handle_run_destructors(void) {
    if (destructors.is_running)
        return;
    destructors.is_running = true;
    while (destructors.due) {
        struct header *header = destructors.due;
        destructors.due = header->next_due;
        destroy(header);
    }
    destructors.is_running = false;
}

const char *text_new(const char *data, size_t length) {
    char *text = handle_new(RCHAN_KIND_TEXT, 0, length + 1, NULL);
    if (text) {
        memcpy(text, data, length);
        text[length] = '\0';
    }
    return text;
}

const char *text_copy(const char *text) { return text_new(text, strlen(text)); }

const char *text_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : handle_new(RCHAN_KIND_TEXT, 0, (size_t)length + 1, NULL);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}
