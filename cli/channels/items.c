#include "cli/channels/items.h"

#include "cli/channels/exact_json.h"
#include "cli/channels/script.h"
#include "cli/json_memory.h"
#include "common/try.h"
#include "report/size.h"

#include <errno.h>
#include <jansson.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

rchan_status open_channel(rchan_channel **out, const struct arguments *arguments, size_t word) {
    if (!arguments->words[word][0])
        usage_error(arguments->command, "a channel's name cannot be empty");
    bool is_connected = rchan_myid() != 1;
    if (!is_connected)
        TRY(rchan_connect(NULL));
    TRY(script_check_master());
    return rchan_channel_named(out, arguments->words[word]);
}

rchan_status open_with_capacity(rchan_channel **out, const struct arguments *arguments, size_t word,
                                int flag) {
    size_t capacity = flag_number(arguments, flag, 0, INT64_MAX);
    TRY(open_channel(out, arguments, word));
    return arguments->values[flag] ? rchan_set_capacity(*out, capacity) : RCHAN_OK;
}

static rchan_status value_from_json(rchan_value **out, json_t *json);

/* Makes a list from a JSON array, or a map from a JSON object. One loop serves both, because
 * Jansson's calls for an object give 0 or NULL for an array, and the other way round. */
static rchan_status container_from_json(rchan_value **out, json_t *json) {
    size_t count = json_array_size(json) + json_object_size(json);
    rchan_entry *entries = calloc(count + 1, sizeof *entries);
    rchan_item *items = calloc(count + 1, sizeof *items);
    rchan_status status = entries && items ? RCHAN_OK : fail_memory();
    size_t made = 0;
    for (void *member = json_object_iter(json); !status && made < count;
         member = json_object_iter_next(json, member)) {
        rchan_value *child = NULL;
        status = value_from_json(&child, member ? json_object_iter_value(member)
                                                : json_array_get(json, made));
        items[made] = RCHAN_ITEM(child);
        entries[made] = (rchan_entry){json_object_iter_key(member), items[made]};
        made++;
    }
    if (!status)
        status = json_is_array(json) ? rchan_list_new(out, items, count)
                                     : rchan_map_new(out, entries, count);
    while (made)
        rchan_release(items[--made].as.pointer);
    free(entries);
    free(items);
    return status;
}

static rchan_status value_from_json(rchan_value **out, json_t *json) {
    switch (json_typeof(json)) {
    case JSON_NULL:
        return rchan_pack(out);
    case JSON_TRUE:
    case JSON_FALSE:
        return rchan_pack(out, (bool)json_is_true(json));
    case JSON_INTEGER:
        return rchan_pack(out, json_integer_value(json));
    case JSON_REAL:
        return rchan_pack(out, json_real_value(json));
    case JSON_STRING:
        return rchan_text_new(out, json_string_value(json), json_string_length(json));
    default:
        return container_from_json(out, json);
    }
}

/* Refuses JSON that is nested too deeply to be printed again. Such an item would stay at the head
 * of its channel, and make every `rchan take` fail. Short text cannot be that deep. */
static rchan_status check_printable(const rchan_value *value, size_t size) {
    enum { SURELY_SHALLOW_BYTES = 512 };
    RCHAN_AUTO const char *text = NULL;
    return size < SURELY_SHALLOW_BYTES ? RCHAN_OK : rchan_value_json(value, &text);
}

static rchan_status refuse_json(const json_error_t *error) {
    if (json_error_code(error) != json_error_numeric_overflow)
        return rchan_fail("it is not JSON: %s", error->text);
    return rchan_fail("it has a number that fits no int64 or double (%s); put that in quotes",
                      error->text);
}

static rchan_status parse(rchan_value **out, const char *text, size_t size, bool as_json) {
    if (!as_json)
        return rchan_text_new(out, text, size);
    json_error_t error;
    json_memory_begin();
    json_auto_t *json = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    TRY(json_memory_end(json ? RCHAN_OK : refuse_json(&error)));
    RCHAN_AUTO rchan_value *value = NULL;
    TRY(value_from_json(&value, json));
    TRY(check_printable(value, size));
    rchan_retain(value);
    *out = value;
    return RCHAN_OK;
}

rchan_status item_parse(rchan_value **out, const char *text, size_t size, bool as_json) {
    rchan_status status = parse(out, text, size, as_json);
    if (status == RCHAN_NO_MEMORY)
        rchan_fail("there is no memory for its %zu bytes", size);
    return status;
}

static rchan_status fail_too_long(const struct buffer *text) {
    return rchan_fail_with(RCHAN_NO_MEMORY, "there is no memory for more than its first %s",
                           size_text(text->size).text);
}

rchan_status item_read(struct buffer *text, int descriptor, size_t *got) {
    enum { LEAST_READ_BYTES = 4 << 10, MEMORY_CHECK_BYTES = 4 << 20 };
    *got = 0;
    if (text->size > (size_t)UINT32_MAX + strlen("\r\n"))
        return rchan_fail_with(RCHAN_LIMIT, "it is past an item's limit of 4 GiB");
    if (!buffer_reserve(text, LEAST_READ_BYTES))
        return fail_too_long(text);
    size_t room = MIN(text->capacity - text->size, ITEM_READ_BYTES);
    ssize_t size = 0;
    while ((size = read(descriptor, text->bytes + text->size, room)) < 0) {
        if (errno != EINTR && errno != EAGAIN)
            return rchan_fail_with(RCHAN_IO, "it cannot be read: %s", strerror(errno));
        poll(&(struct pollfd){descriptor, POLLIN}, 1, -1);
    }
    *got = size;
    text->size += size;
    /* An allocation can succeed although there is no memory for it, and the kernel then kills a
     * process. So this stops once there is no room for the copy that would become the item. */
    bool is_check_due = text->size % MEMORY_CHECK_BYTES < *got && text->size >= MEMORY_CHECK_BYTES;
    return is_check_due && text->size > rchan_memory_available() ? fail_too_long(text) : RCHAN_OK;
}

rchan_status item_print(struct item_text *out, const rchan_value *value, bool as_json) {
    *out = (struct item_text){rchan_value_bytes(value), rchan_value_length(value)};
    if (out->bytes && !as_json)
        return RCHAN_OK;
    TRY(exact_json(&out->json, value));
    out->bytes = out->json;
    out->size = strlen(out->json);
    return RCHAN_OK;
}

/* The library says "2 items were set aside after 3 unfinished leases: ...". The shell's commands
 * never show a lease, and what their user has seen is three runs that failed. */
void explain_set_aside(const char *jobs) {
    static const char *const words[][2] = {
        {" item was set aside after ", " job was given up after "},
        {" items were set aside after ", " jobs were given up after "},
        {" unfinished lease", " failed run"},
    };
    bool is_reworded = false;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        for (const char *at = NULL; (at = strstr(rchan_error(), words[i][0])); is_reworded = true)
            rchan_fail("%.*s%s%s", (int)(at - rchan_error()), rchan_error(), words[i][1],
                       at + strlen(words[i][0]));
    }
    if (is_reworded)
        rchan_fail("%s; `rchan take %s --set-aside` lists what was given up%s", rchan_error(),
                   jobs ? jobs : "JOBS", jobs ? "" : ", where JOBS is the channel of those jobs");
}
