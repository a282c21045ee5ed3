#include "channels/journal/inputs.h"

#include "runtime/calls/kind.h"

#include <rchan/array.h>

#include <xxhash.h>

/* Equal hashes lie side by side, and the first of them counts how many have been removed. */
struct entry {
    struct input_hash hash;
    uint32_t removed;
};

static struct input_hash hash_bytes(const void *bytes, size_t size) {
    XXH128_canonical_t canonical;
    struct input_hash hash;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes, size));
    memcpy(hash.bytes, canonical.digest, sizeof hash.bytes);
    return hash;
}

static void hash_more(struct input_hash *hash, const void *bytes, size_t size) {
    struct input_hash pair[] = {*hash, hash_bytes(bytes, size)};
    *hash = hash_bytes(pair, sizeof pair);
}

struct input_hash input_hash_of(const rchan_value *value) {
    struct input_hash hash = hash_bytes(value->bytes, value->size);
    for (size_t i = 0; i < value->attachment_count; i++) {
        const rchan_array *array = value->attachments[i];
        hash_more(&hash, rchan_array_dtype(array), strlen(rchan_array_dtype(array)));
        hash_more(&hash, rchan_array_shape(array), rchan_array_ndim(array) * sizeof(int64_t));
        hash_more(&hash, rchan_array_data(array), rchan_array_nbytes(array));
    }
    return hash;
}

bool input_set_add(struct input_set *set, struct input_hash hash) {
    return buffer_append(&set->entries, &(struct entry){hash}, sizeof(struct entry));
}

static int compare_hashes(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct input_hash));
}

static size_t count_entries(const struct input_set *set) {
    return set->entries.size / sizeof(struct entry);
}

void input_set_sort(struct input_set *set) {
    if (set->entries.size)
        qsort(set->entries.bytes, count_entries(set), sizeof(struct entry), compare_hashes);
}

bool input_set_remove(struct input_set *set, struct input_hash hash) {
    struct entry *entries = (struct entry *)(void *)set->entries.bytes;
    size_t count = count_entries(set);
    size_t first = 0;
    for (size_t end = count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare_hashes(&entries[middle], &hash) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    if (first == count || compare_hashes(&entries[first], &hash))
        return false;
    size_t next = first + entries[first].removed;
    if (next == count || compare_hashes(&entries[next], &hash))
        return false;
    entries[first].removed++;
    return true;
}
