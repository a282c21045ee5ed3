/* rchan_pack, and the other public calls that make a value. */
#include "runtime/base/error.h"
#include "runtime/values/c_memory.h"
#include "runtime/values/future_proxy.h"
#include "runtime/values/value.h"

/* What one call is to pack: a single item, a list or a map. */
struct sequence {
    enum { ALONE, LIST, MAP } shape;
    const rchan_item *items;    /* for ALONE and LIST */
    const rchan_entry *entries; /* for MAP */
    size_t count;

    /* The items that are futures or C memory, already packed. value_build reads the items twice. In
     * between, another thread could fetch a future, and an array would be made again. It is NULL if
     * there is no such item. */
    rchan_value **packed;
};

static const rchan_item *item_at(const struct sequence *sequence, size_t index) {
    return sequence->shape == MAP ? &sequence->entries[index].item : &sequence->items[index];
}

/* The most bytes that nil, a bool or a number takes. */
enum { MAX_SCALAR_BYTES = 9 };

static bool is_scalar_item(const rchan_item *item) {
    return (unsigned)item->tag <= RCHAN_TAG_DOUBLE;
}

static int append_bytes(void *end, const char *bytes, size_t size) {
    memcpy(*(char **)end, bytes, size);
    *(char **)end += size;
    return 0;
}

/* Encodes a scalar at `start`, and returns its size. The packer is inlined, so that it stores its
 * bytes directly. */
__attribute__((flatten)) static size_t encode_scalar(char *start, const rchan_item *item) {
    char *end = start;
    msgpack_packer *packer = &(msgpack_packer){&end, append_bytes};
    if (item->tag == RCHAN_TAG_NONE)
        msgpack_pack_nil(packer);
    else if (item->tag == RCHAN_TAG_BOOL && item->as.integer)
        msgpack_pack_true(packer);
    else if (item->tag == RCHAN_TAG_BOOL)
        msgpack_pack_false(packer);
    else if (item->tag <= RCHAN_TAG_INT64)
        msgpack_pack_int64(packer, item->as.integer);
    else if (item->tag <= RCHAN_TAG_UINT64)
        msgpack_pack_uint64(packer, item->as.natural);
    else if (item->tag == RCHAN_TAG_FLOAT)
        msgpack_pack_float(packer, (float)item->as.real);
    else
        msgpack_pack_double(packer, item->as.real);
    return end - start;
}

static void write_scalar(struct writer *writer, const rchan_item *item) {
    char bytes[MAX_SCALAR_BYTES];
    if (writer->size + MAX_SCALAR_BYTES <= writer->capacity)
        writer->size += encode_scalar(writer->bytes + writer->size, item);
    else if (writer->size >= writer->capacity)
        writer->size += encode_scalar(bytes, item); /* it is only being measured */
    else
        msgpack_pack_bin_body(&writer->packer, bytes, encode_scalar(bytes, item));
}

static void write_item(struct writer *writer, const rchan_item *item) {
    if (is_scalar_item(item))
        write_scalar(writer, item);
    else if (item->tag == RCHAN_TAG_TEXT)
        write_text(&writer->packer, item->as.pointer);
    else if (item->tag == RCHAN_TAG_VALUE)
        write_value(writer, item->as.pointer);
    else
        write_handle(writer, item->as.pointer);
}

static void write_sequence(struct writer *writer, const void *subject) {
    const struct sequence *sequence = subject;
    if (sequence->shape != ALONE)
        (sequence->shape == MAP ? msgpack_pack_map : msgpack_pack_array)(&writer->packer,
                                                                         sequence->count);
    for (size_t i = 0; i < sequence->count; i++) {
        if (sequence->shape == MAP)
            write_text(&writer->packer, sequence->entries[i].key);
        if (sequence->packed && sequence->packed[i])
            write_value(writer, sequence->packed[i]);
        else
            write_item(writer, item_at(sequence, i));
    }
}

/* Checks an item that is not a scalar. */
static rchan_status check_item(const rchan_item *item, size_t index) {
    static const int types[] = {
        [RCHAN_TAG_VALUE] = HANDLE_VALUE,
        [RCHAN_TAG_ARRAY] = RCHAN_KIND_ARRAY,
        [RCHAN_TAG_SEGMENT] = RCHAN_KIND_SEGMENT,
        [RCHAN_TAG_CHANNEL] = RCHAN_KIND_CHANNEL,
        [RCHAN_TAG_FUTURE] = HANDLE_FUTURE_PROXY,
        [RCHAN_TAG_OBJECT] = RCHAN_KIND_OBJECT,
        [RCHAN_TAG_POOL] = RCHAN_KIND_POOL,
        [RCHAN_TAG_SHARED_ARRAY] = RCHAN_KIND_SHARED_ARRAY,
    };
    if ((unsigned)item->tag > LAST_TAG)
        return rchan_fail_with(RCHAN_INVALID, "item %zu has an unknown tag", index);
    if (!item->as.pointer)
        return rchan_fail_with(RCHAN_INVALID, "item %zu is NULL", index);
    if (item->tag > RCHAN_TAG_TEXT && handle_type(item->as.pointer) != types[item->tag])
        return rchan_fail_with(RCHAN_INVALID, "item %zu is not the handle that its type says",
                               index);
    return RCHAN_OK;
}

/* Checks one item. If it is a future or C memory, packs it into `packed`. */
static rchan_status prepare(struct sequence *sequence, size_t index) {
    if (sequence->shape == MAP && !sequence->entries[index].key)
        return rchan_fail_with(RCHAN_INVALID, "key %zu is NULL", index);
    const rchan_item *item = item_at(sequence, index);
    if (is_scalar_item(item))
        return RCHAN_OK;
    bool is_own_memory = is_known_memory(item->tag);
    TRY(is_own_memory ? memory_check(item->tag, item->as.pointer, "item", index)
                      : check_item(item, index));
    if (item->tag != RCHAN_TAG_FUTURE && !is_own_memory)
        return RCHAN_OK;
    if (!sequence->packed)
        sequence->packed = calloc(sequence->count, sizeof(rchan_value *));
    if (!sequence->packed)
        return fail_memory();
    if (is_own_memory)
        return memory_pack(&sequence->packed[index], item->tag, item->as.pointer);
    STATE_AUTO struct future_state state = future_proxy_read((rchan_future *)item->as.pointer);
    return future_state_pack(&sequence->packed[index], &state);
}

static rchan_status pack(rchan_value **out, struct sequence sequence) {
    if (!out || (sequence.count &&
                 !(sequence.shape == MAP ? (const void *)sequence.entries : sequence.items)))
        return fail_null(out ? "the array of items" : "out");
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < sequence.count; i++)
        status = prepare(&sequence, i);
    if (!status && sequence.shape == ALONE && sequence.items->tag == RCHAN_TAG_VALUE)
        *out = retained(sequence.items->as.pointer);
    else if (!status && sequence.shape == ALONE && sequence.packed)
        *out = retained(sequence.packed[0]);
    else if (!status)
        status = value_build(out, write_sequence, &sequence);
    for (size_t i = 0; sequence.packed && i < sequence.count; i++)
        rchan_release(sequence.packed[i]);
    free(sequence.packed);
    return status;
}

static rchan_status pack_scalar(rchan_value **out, const rchan_item *item) {
    rchan_value *value = value_allocate(MAX_SCALAR_BYTES, 0);
    if (!value)
        return fail_memory();
    value->size = encode_scalar(value->bytes, item);
    *out = value;
    return RCHAN_OK;
}

rchan_status rchan_pack_items(rchan_value **out, const rchan_item *items, size_t count) {
    static const rchan_item nil = {RCHAN_TAG_NONE, {0}};
    if (count > 1)
        return rchan_list_new(out, items, count);
    const rchan_item *item = count ? items : &nil;
    if (out && item && is_scalar_item(item))
        return pack_scalar(out, item);
    return pack(out, (struct sequence){ALONE, .items = item, .count = 1});
}

rchan_status rchan_list_new(rchan_value **out, const rchan_item *items, size_t count) {
    return pack(out, (struct sequence){LIST, .items = items, .count = count});
}

rchan_status rchan_map_new(rchan_value **out, const rchan_entry *entries, size_t count) {
    return pack(out, (struct sequence){MAP, .entries = entries, .count = count});
}

struct bytes {
    const void *data;
    size_t size;
    bool is_text;
};

static void write_content(struct writer *writer, const void *subject) {
    const struct bytes *bytes = subject;
    (bytes->is_text ? msgpack_pack_str : msgpack_pack_bin)(&writer->packer, bytes->size);
    msgpack_pack_bin_body(&writer->packer, bytes->data, bytes->size); /* the same for text */
}

static rchan_status pack_content(rchan_value **out, struct bytes bytes) {
    if (!out || (bytes.size && !bytes.data))
        return fail_null(out ? "data" : "out");
    if (bytes.size > VALUE_MAX_BYTES) /* msgpack-c would silently truncate the length */
        return rchan_fail_with(RCHAN_LIMIT,
                               "%zu bytes are past a value's limit of 4 GiB; send them as an array",
                               bytes.size);
    return value_build(out, write_content, &bytes);
}

rchan_status rchan_bytes_new(rchan_value **out, const void *data, size_t size) {
    return pack_content(out, (struct bytes){data, size, .is_text = false});
}

rchan_status rchan_text_new(rchan_value **out, const char *text, size_t size) {
    return pack_content(out, (struct bytes){text, size, .is_text = true});
}
