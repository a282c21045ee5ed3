/* Finds Hive partition columns in the paths of a table's files; see hive.h. */
#include "loaders/source/hive.h"

#include "loaders/base/support.h"

/* A folder in a path that is named KEY=VALUE. */
struct partition {
    const char *folder;
    size_t length, key_length;
};

/* Moves to the path's next such folder, and returns false if there is none. Start with only
 * `folder` set, to the path. */
static bool next_partition(struct partition *partition) {
    const char *at = partition->folder + partition->length;
    for (const char *slash = NULL; (slash = strchr(at, '/')); at = slash + 1) {
        const char *equals = memchr(at, '=', slash - at);
        if (equals && equals > at) {
            *partition = (struct partition){at, slash - at, equals - at};
            return true;
        }
    }
    return false;
}

/* Whether one of the parts that `separator` divides the text into equals the word. */
static bool has_part(const char *text, char separator, const char *word, size_t length) {
    for (const char *end = NULL;; text = end + 1) {
        end = strchrnul(text, separator);
        if ((size_t)(end - text) == length && !memcmp(text, word, length))
            return true;
        if (!*end)
            return false;
    }
}

static bool is_in_any(struct partition partition, const char *const *paths, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (has_part(paths[i], '/', partition.folder, partition.length))
            return true;
    return false;
}

/* The first file's folders count unless the user named them. A later file's count if they differ
 * from the first file's. */
rchan_status hive_find_columns(struct findings *findings, const struct string_list *files,
                               const char *loaded, const char *const *sources, size_t count) {
    const char *first = files->at[0];
    for (size_t i = 0; i < files->count; i++)
        for (struct partition partition = {files->at[i]}; next_partition(&partition);) {
            if (has_part(loaded, ',', partition.folder, partition.key_length) ||
                (i ? is_in_any(partition, &first, 1) : is_in_any(partition, sources, count)))
                continue;
            FREE_AUTO char *key = strndup(partition.folder, partition.key_length);
            TRY(key ? findings_add_unapplied(findings, "Hive partition columns", NULL, key)
                    : fail_memory());
        }
    return RCHAN_OK;
}

rchan_status hive_explain_missing(rchan_status status, const char *path, const char *columns) {
    if (status != RCHAN_NOT_FOUND || !columns)
        return status;
    for (struct partition partition = {path}; next_partition(&partition);)
        if (has_part(columns, ',', partition.folder, partition.key_length))
            return rchan_fail_with(status,
                                   "%s. rchan does not load Hive partition columns such as '%.*s'; "
                                   "write the table again without partitions",
                                   rchan_error(), (int)partition.key_length, partition.folder);
    return status;
}
