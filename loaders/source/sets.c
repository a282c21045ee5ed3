/* Finds the complete sets among files that are named like train-00001-of-00004.parquet; see
 * listing.h. The files of one set have the same stem, total and suffix. The text after the total
 * may vary, because Hugging Face's hub gives each file its own hash there. So two files with one
 * stem are of two versions of a set if they have different totals, or the same index. */
#include "loaders/base/support.h"
#include "loaders/source/listing.h"
#include "loaders/source/names.h"

#include <ctype.h>

enum { MIN_HASH_LENGTH = 8 };

struct part {
    const char *path;
    int index_at; /* the offset of the index, which is where the stem ends */
    uint64_t index, total;
    const char *tail; /* what follows the total */
    char *key;        /* the stem with its hashes masked, a slash, and the suffix */
};

struct parts {
    struct part *at;
    size_t count;
};

static void parts_clear(struct parts *parts) {
    while (parts->count)
        free(parts->at[--parts->count].key);
    free(parts->at);
}

/* Replaces with a star each hash in the first `length` characters of the name, unless it is the
 * first word. Returns a string that the caller frees, or NULL. */
static char *mask_hashes(const char *name, size_t length) {
    char *masked = calloc(length + 1, 1);
    for (size_t from = 0, to = 0; masked && from < length;) {
        size_t run =
            from && strchr("-_.", name[from - 1]) ? strspn(name + from, "0123456789abcdef") : 0;
        bool is_hash = run >= MIN_HASH_LENGTH && run > strspn(name + from, "0123456789") &&
                       !isalnum((uint8_t)name[from + run]);
        masked[to++] = (char)(is_hash ? '*' : name[from]);
        from += is_hash ? run : 1;
    }
    return masked;
}

/* Appends the file if its name has an index and a total. If it has two, the last counts. */
static rchan_status parts_add(struct parts *parts, const char *path) {
    const char *name = basename(path);
    const char *of = NULL;
    for (const char *at = strstr(name, "-of-"); at; at = strstr(at + 1, "-of-"))
        if (at > name && isdigit((uint8_t)at[-1]) && isdigit((uint8_t)at[4]))
            of = at;
    if (!of || listing_is_copy(path, of))
        return RCHAN_OK;
    const char *index = of;
    while (index > name && isdigit((uint8_t)index[-1]))
        index--;
    char *tail = NULL;
    uint64_t total = strtoull(of + 4, &tail, 10);
    struct part part = {path, (int)(index - path), strtoull(index, NULL, 10), total, tail};
    if (!total || part.index > total)
        return RCHAN_OK;
    TRY(grow(&parts->at, parts->count, sizeof part));
    FREE_AUTO char *stem = mask_hashes(name, index - name);
    part.key =
        stem ? string_format("%s/%s", stem, format_by_suffix(path) ? path_suffix(path) : "") : NULL;
    if (!part.key)
        return fail_memory();
    parts->at[parts->count++] = part;
    return RCHAN_OK;
}

static int compare_stems(const struct part *a, const struct part *b) {
    int order = strcmp(a->key, b->key);
    if (!order)
        order = memcmp(a->path, b->path, MIN(a->index_at, b->index_at));
    return order ? order : a->index_at - b->index_at;
}

static int by_index(const void *left, const void *right) {
    const struct part *a = left;
    const struct part *b = right;
    if (a->total != b->total)
        return a->total < b->total ? -1 : 1;
    if (a->index != b->index)
        return a->index < b->index ? -1 : 1;
    return names_compare(a->path, b->path);
}

static int by_set(const void *left, const void *right) {
    int order = compare_stems(left, right);
    return order ? order : by_index(left, right);
}

static bool differ_only_in_numbers(const char *a, const char *b) {
    return names_differ_only_in_numbers((char *[]){(char *)a, (char *)b}, 2);
}

/* Whether two tails first differ in a number that counts on by one, as -0.npy and -1.npy do. Such
 * files are pieces of one part. */
static bool count_on(const char *a, const char *b) {
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    while (at && isdigit((uint8_t)a[at - 1]))
        at--;
    return differ_only_in_numbers(a, b) &&
           strtoull(a + at, NULL, 10) + 1 == strtoull(b + at, NULL, 10);
}

static rchan_status fail_two_versions(const struct part *a, const struct part *b) {
    rchan_fail("%s and %s are of two versions of one set of shards; remove the older version, or "
               "give a pattern that matches only one",
               a->path, b->path);
    if (a->total == b->total)
        return RCHAN_INVALID;
    FREE_AUTO char *stem = strndup(b->path, b->index_at);
    FREE_AUTO char *escaped = stem ? names_escape(stem) : NULL;
    const char *of = strchr(b->path + b->index_at, '-');
    if (!escaped)
        return fail_memory();
    return rchan_fail_with(RCHAN_INVALID, "%s, such as '%s*%.*s[!0-9]*'", rchan_error(), escaped,
                           (int)(b->tail - of), of);
}

enum versions { ONE_VERSION, MAYBE_TWO_VERSIONS, TWO_VERSIONS };

/* Compares two parts that are neighbours by_set. Hashes in their stems may be the ids of different
 * data, and numbers in their tails may be offsets, so those prove nothing. */
static enum versions count_versions(const struct part *a, const struct part *b) {
    if (strcmp(a->key, b->key) != 0)
        return ONE_VERSION;
    if (compare_stems(a, b))
        return MAYBE_TWO_VERSIONS;
    if (a->total != b->total)
        return TWO_VERSIONS;
    if (a->index != b->index || count_on(a->tail, b->tail))
        return ONE_VERSION;
    bool may_be_offsets =
        strcmp(a->tail, b->tail) != 0 && differ_only_in_numbers(a->tail, b->tail) &&
        strspn(a->tail + strspn(a->tail, "-_."), "0123456789abcdef") < MIN_HASH_LENGTH;
    return may_be_offsets ? MAYBE_TWO_VERSIONS : TWO_VERSIONS;
}

static rchan_status warn_of_two_versions(const struct listing *listing, const struct part *a,
                                         const struct part *b) {
    rchan_fail("%s and %s were joined, though they may be of two versions of one set of shards; if "
               "so, give only one version",
               a->path, b->path);
    return listing_warn_of_error(listing);
}

/* Refuses two versions of one set. If they may be one, or the user has listed them, it warns. */
static rchan_status check_versions(const struct listing *listing, const struct parts *parts) {
    bool has_warned = false;
    for (size_t i = 1; i < parts->count; i++) {
        const struct part *a = &parts->at[i - 1];
        const struct part *b = &parts->at[i];
        enum versions versions = count_versions(a, b);
        if (versions == TWO_VERSIONS && listing->named_as != NAMED_AS_LIST)
            return fail_two_versions(a, b);
        if (versions == ONE_VERSION || has_warned)
            continue;
        TRY(warn_of_two_versions(listing, a, b));
        has_warned = true;
    }
    return RCHAN_OK;
}

/* A set that counts from 0 up to its total has one part too many. Some writers name their parts so,
 * but it is also what remains when a set that counts from 1 is written over one that does not. */
static rchan_status check_ends(const struct listing *listing, const struct part *set,
                               size_t count) {
    const struct part *last = &set[count - 1];
    bool has_both_ends = !set->index && last->index == set->total && last->total == set->total;
    return has_both_ends ? warn_of_two_versions(listing, set, last) : RCHAN_OK;
}

/* Whether a set, sorted by index, lacks a part. If so, it gives the first index that is missing. A
 * set may count from 0 or from 1. */
static bool find_missing(uint64_t *missing, const struct part *set, size_t count) {
    for (size_t i = 1; i < count; i++) {
        *missing = set[i - 1].index + 1;
        if (set[i].index > *missing)
            return true;
    }
    uint64_t next = set[count - 1].index + 1;
    bool counts_from_one = strstr(set->tail, ".safetensors"); /* as checkpoints do */
    bool has_last = next >= set->total + counts_from_one;
    *missing = set->index && has_last ? set->index - 1 : next;
    return next - set->index < set->total;
}

static rchan_status report_missing(const struct listing *listing, const struct part *sibling,
                                   uint64_t index) {
    FREE_AUTO char *tail = mask_hashes(sibling->tail, strlen(sibling->tail));
    FREE_AUTO char *path =
        tail ? string_format("%.*s%s", (int)(sibling->tail - sibling->path), sibling->path, tail)
             : NULL;
    FREE_AUTO char *folder = strndup(listing->folder, strlen(listing->folder) - 1);
    FREE_AUTO char *escaped = folder ? names_escape(folder) : NULL;
    if (!path || !escaped)
        return fail_memory();
    names_fail_missing(path, sibling->index_at, index,
                       listing->named_as == NAMED_AS_FOLDER ? escaped : NULL);
    return listing_report_missing(listing, path);
}

/* Whether all the parts make one set although a number in their stems varies, as it does in
 * day7-1-of-2 and day8-2-of-2. It sorts them by index. */
static bool are_one_set(struct parts *parts) {
    const struct part *at = parts->at;
    qsort(parts->at, parts->count, sizeof *at, by_index);
    for (size_t i = 1; i < parts->count; i++)
        if (at[i].total != at->total || at[i].index != at[i - 1].index + 1 ||
            !differ_only_in_numbers(at->path, at[i].path))
            return false;
    return parts->count >= at->total;
}

/* Gives a part of a complete set, or leaves `*complete` NULL. */
static rchan_status check_sets(const struct part **complete, const struct listing *listing,
                               struct parts *parts) {
    if (are_one_set(parts)) {
        *complete = parts->at;
        return check_ends(listing, parts->at, parts->count);
    }
    qsort(parts->at, parts->count, sizeof *parts->at, by_set);
    TRY(check_versions(listing, parts));
    for (size_t first = 0, end = 1; first < parts->count; first = end++) {
        const struct part *set = &parts->at[first];
        while (end < parts->count && !compare_stems(set, &parts->at[end]))
            end++;
        uint64_t missing = 0;
        TRY(check_ends(listing, set, end - first));
        if (find_missing(&missing, set, end - first))
            TRY(report_missing(listing, set, missing));
        else
            *complete = set;
    }
    return RCHAN_OK;
}

rchan_status sets_list(struct listing *listing) {
    __attribute__((cleanup(parts_clear))) struct parts parts = {0};
    for (size_t i = 0; i < listing->count; i++)
        TRY(parts_add(&parts, listing->files[i]));
    const struct part *complete = NULL;
    if (parts.count)
        TRY(check_sets(&complete, listing, &parts));
    if (!complete)
        return RCHAN_OK;
    for (size_t i = 0; i < parts.count; i++)
        TRY(string_list_add(&listing->members, parts.at[i].path));
    names_sort(listing->members.at, listing->members.count);
    return listing_set_authority(
        listing, string_format("the complete set that %s belongs to", complete->path));
}
